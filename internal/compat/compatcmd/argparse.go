package compatcmd

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/goloadgen/go-loadgen/internal/cli/option"
)

// The types, in the help, of flags that the parser treats in their own way.
const (
	listKind   = "ITEM..." // values separated by spaces
	choiceKind = "NAME"    // one of a few words
)

// likeArgparse makes cmd read its flags as Python's argparse does, and then call run.
// Leading words, such as "bench serve", may be left in.
func likeArgparse(cmd *cobra.Command, run func(*cobra.Command) error, leading ...string) {
	cmd.DisableFlagParsing = true
	cmd.Flags().SortFlags = false
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) >= len(leading) && slices.Equal(args[:len(leading)], leading) {
			args = args[len(leading):]
		}
		if slices.Contains(args, "-h") || slices.Contains(args, "--help") {
			return cmd.Help()
		}
		if err := parseLikeArgparse(cmd.Flags(), args); err != nil {
			return fmt.Errorf("%w (see %s --help)", err, cmd.CommandPath())
		}
		return run(cmd)
	}
}

// parseLikeArgparse takes what pflag does not: a name cut short or written with underscores,
// and lists. It never takes a flag for the value of another, as an empty shell variable would make it.
func parseLikeArgparse(flags *pflag.FlagSet, args []string) error {
	for len(args) > 0 {
		name, isFlag := strings.CutPrefix(args[0], "--")
		if !isFlag {
			return fmt.Errorf("unexpected argument %q", args[0])
		}
		name, value, inline := strings.Cut(name, "=")
		flag, err := findFlag(flags, strings.ReplaceAll(name, "_", "-"))
		if err != nil {
			return err
		}
		args = args[1:]
		free := slices.IndexFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "--") })
		if free < 0 {
			free = len(args)
		}

		var values []string
		switch {
		case inline:
			values = []string{value}
		case flag.NoOptDefVal != "":
			values = []string{flag.NoOptDefVal}
		case flag.Value.Type() == listKind:
			values, args = args[:free], args[free:]
		case free == 0:
			return fmt.Errorf("--%s needs a value", flag.Name)
		default:
			values, args = args[:1], args[1:]
		}
		for _, value := range values {
			err := flag.Value.Set(value)
			if err != nil && flag.Value.Type() == choiceKind {
				return fmt.Errorf("--%s: %q is not supported: %w", flag.Name, value, err)
			}
			if err != nil { // the value is left out, because a header's may be a secret
				return fmt.Errorf("--%s: %w", flag.Name, err)
			}
			flag.Changed = true
		}
	}
	return nil
}

func findFlag(flags *pflag.FlagSet, name string) (*pflag.Flag, error) {
	if flag := flags.Lookup(name); flag != nil {
		return flag, nil
	}
	var matches []string
	flags.VisitAll(func(flag *pflag.Flag) {
		if name != "" && strings.HasPrefix(flag.Name, name) {
			matches = append(matches, flag.Name)
		}
	})
	switch len(matches) {
	case 0:
		return nil, fmt.Errorf("unknown flag --%s", name)
	case 1:
		return flags.Lookup(matches[0]), nil
	}
	return nil, fmt.Errorf("--%s is ambiguous: it could be --%s", name, strings.Join(matches, ", --"))
}

// acceptUnused adds hidden flags that change nothing in the original either, with the
// datasets that are supported. A name that ends in "=" takes a value.
func acceptUnused(flags *pflag.FlagSet, names string) {
	for name := range strings.FieldsSeq(names) {
		addHidden(flags, name, func(string) error { return nil })
	}
}

// refuse adds a hidden flag that is an error, unless its value is a harmless one.
func refuse(flags *pflag.FlagSet, name, why string, harmless ...string) {
	addHidden(flags, name, func(value string) error {
		if slices.Contains(harmless, value) {
			return nil
		}
		return errors.New("not supported: " + why)
	})
}

func addHidden(flags *pflag.FlagSet, name string, set func(string) error) {
	name, takesValue := strings.CutSuffix(name, "=")
	flag := flags.VarPF(option.Value{OnSet: set}, name, "", "")
	flag.Hidden = true
	if !takesValue {
		flag.NoOptDefVal = "true"
	}
}
