package configs

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/goloadgen/go-loadgen/internal/cli/console"
	"github.com/goloadgen/go-loadgen/internal/cli/option"
	"github.com/goloadgen/go-loadgen/internal/compat/inferencex"
	"github.com/goloadgen/go-loadgen/internal/text/display"
)

// NewChangelogCommand returns "loadgen changelog".
func NewChangelogCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "changelog",
		Short: "Check or mend InferenceX's perf-changelog.yaml",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return errors.New("give a subcommand, as in: loadgen changelog lint perf-changelog.yaml")
		},
	}
	cmd.AddCommand(newLintCommand(), newFixCommand())
	return cmd
}

func newLintCommand() *cobra.Command {
	var (
		since              string
		pull               int
		sort, allowUnknown bool
	)
	cmd := &cobra.Command{
		Use:   "lint FILE",
		Short: "Report schema errors, bad links and duplicate entries",
		Long: `Report a changelog's schema errors, placeholder or malformed links and duplicate
entries, each with its line. Exits 1 if there is any; a warning does not count.`,
		Example: `  loadgen changelog lint perf-changelog.yaml
  loadgen changelog lint perf-changelog.yaml --since origin/main --pr 2647
  loadgen changelog lint perf-changelog.yaml --sort > sorted.yaml`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			log, err := inferencex.ReadChangelog(args[0])
			if err != nil {
				return err
			}
			base, err := changelogAt(cmd.Context(), args[0], since)
			if err != nil {
				return err
			}
			findings := cmd.OutOrStdout()
			if sort {
				if _, err := io.WriteString(cmd.OutOrStdout(), log.Sorted()); err != nil {
					return err
				}
				findings = cmd.ErrOrStderr()
				fmt.Fprintln(findings, "warning: InferenceX's gate rejects a reordering, because it deletes lines: "+
					"do not commit the sorted file there")
			}
			return printFindings(findings, args[0], log.Lint(base, pull), allowUnknown)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&since, "since", "",
		"check only the entries added after the git revision `REV`, and that the old ones are intact")
	option.Bind(flags, &pull, "pr", option.Count,
		"new entries must link to this pull request, and a placeholder is only a warning")
	flags.BoolVar(&sort, "sort", false, "print the file in order of pull request; findings go to standard error")
	addAllowUnknown(flags, &allowUnknown)
	return cmd
}

func newFixCommand() *cobra.Command {
	var allowUnknown bool
	cmd := &cobra.Command{
		Use:   "fix FILE",
		Short: "Print the file with links filled in, without duplicates, and sorted",
		Long: `Print a changelog with placeholder and missing links filled in from its git history,
without exact duplicates, and in order of pull request. FILE is not written.
Standard error lists each change, and each problem that is left. Exits 1 if one is.`,
		Example: "  loadgen changelog fix perf-changelog.yaml > fixed.yaml",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			log, err := inferencex.ReadChangelog(args[0])
			if err != nil {
				return err
			}
			changes, left, err := log.Fix(cmd.Context())
			if err != nil {
				return err
			}
			if _, err := io.WriteString(cmd.OutOrStdout(), log.Sorted()); err != nil {
				return err
			}
			for _, change := range changes {
				fmt.Fprintln(cmd.ErrOrStderr(), display.Printable(change.String()))
			}
			return printFindings(cmd.ErrOrStderr(), args[0]+" (mended)", left, allowUnknown)
		},
	}
	addAllowUnknown(cmd.Flags(), &allowUnknown)
	return cmd
}

// changelogAt returns nil if there is no revision.
func changelogAt(ctx context.Context, path, revision string) (*inferencex.Changelog, error) {
	if revision == "" {
		return nil, nil
	}
	found, err := inferencex.FindRevision(ctx, path, revision)
	if err != nil {
		return nil, err
	}
	return found.Changelog(ctx, path)
}

func printFindings(out io.Writer, path string, problems inferencex.Problems, allowUnknown bool) error {
	if allowUnknown {
		problems.AllowUnknown()
	}
	for _, problem := range problems {
		fmt.Fprintln(out, display.Printable(problem.String()))
	}
	if n := len(problems.Errors()); n > 0 {
		return console.Failuref("%s has %s", path, display.Plural(n, "problem"))
	}
	if len(problems) == 0 {
		fmt.Fprintln(out, display.Printable(path)+": ok")
	}
	return nil
}
