package console

import (
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/goloadgen/go-loadgen/internal/files"
)

// inputFlags lists the flags, of any command, that name something to read, and the files that a value stands for.
var inputFlags = []struct {
	name  string
	files func(path string) []string
}{
	{"dataset", oneFile}, {"dataset-path", oneFile}, {"chat-template-file", oneFile}, {"ca-cert", oneFile},
	{"tools", oneFile}, {"traffic", oneFile}, {"runners", oneFile}, {"changelog", oneFile}, {"traces", traceFiles}, {"input-file", traceFiles},
	{"model", tokenizerFiles}, {"tokenizer", tokenizerFiles}, {"power-log", oneFile},
}

// NamedFiles is the annotation in which an input flag lists the files that its own file names.
const NamedFiles = "named-files"

// CheckOutputs returns an error if a file that cmd is to write is one that it reads, or is written twice.
func CheckOutputs(cmd *cobra.Command, outputs ...files.File) error {
	var inputs []files.File
	for _, input := range inputFlags {
		flag := cmd.Flags().Lookup(input.name)
		if flag != nil && flag.Value.String() != "" {
			inputs = append(inputs, files.Named("--"+input.name, input.files(flag.Value.String())...)...)
			inputs = append(inputs, files.Named("a file that --"+input.name+" names", flag.Annotations[NamedFiles]...)...)
		}
	}
	for _, path := range cmd.Flags().Args() {
		paths := oneFile(path)
		if cmd.Name() == "replay" {
			paths = traceFiles(path)
		}
		inputs = append(inputs, files.Named("the argument "+path, paths...)...)
	}
	// The images that a dataset names are known only once it is read, so any image is taken for one.
	for _, out := range outputs {
		if (cmd.Flags().Changed("dataset") || cmd.Flags().Changed("traffic")) && isImage(out.Path) {
			return fmt.Errorf("%s would overwrite the image %s, which a dataset may name: write somewhere else", out.Option, out.Path)
		}
	}
	return files.CheckApart(inputs, outputs)
}

func isImage(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	head, n := make([]byte, 512), 0
	if file, err := os.Open(path); err == nil {
		defer file.Close()
		n, _ = file.Read(head)
	}
	return strings.HasPrefix(http.DetectContentType(head[:n]), "image/")
}

// CheckCommonOutputs runs before every command, for the outputs that no one command names.
func CheckCommonOutputs(cmd *cobra.Command) error {
	var outputs []files.File
	if cmd.Flags().Changed("out-dir") {
		// Only a file that is there can be an input, so the points' names need not be known yet.
		dir := cmd.Flags().Lookup("out-dir").Value.String()
		outputs = files.Named("--out-dir", Glob(dir, "report.html", "search.json", ".lock", "logs/*_conc*.log",
			"dataset_conc*.json", "traffic_*.json", "[0-9]*_conc*.json", "*_recipe-*.json")...)
	}
	if err := CheckOutputs(cmd, outputs...); err != nil || cmd.OutOrStdout() != os.Stdout {
		return err
	}
	return CheckOutputs(cmd, files.File{Option: "standard output", Path: os.Stdout.Name()})
}

func oneFile(path string) []string { return []string{path} }

func traceFiles(path string) []string {
	paths := oneFile(path)
	for _, file := range Glob(path, "*") {
		if files.IsJSONName(file) {
			paths = append(paths, file)
		}
	}
	return paths
}

// tokenizerFiles returns what tokenizer.Load reads, which includes the settings beside a file.
func tokenizerFiles(path string) []string {
	info, err := os.Stat(path)
	if err != nil {
		return nil
	}
	names := []string{"tokenizer_config.json", "special_tokens_map.json", "chat_template.json", "chat_template.jinja"}
	paths, dir := oneFile(path), filepath.Dir(path)
	if info.IsDir() {
		dir, names = path, append(names, "tokenizer.json", "tiktoken.model")
	}
	for _, name := range names {
		paths = append(paths, Glob(dir, name, name+".gz")...)
	}
	return paths
}

// Glob returns the paths in dir that match a pattern. The folder's own name is no pattern.
func Glob(dir string, patterns ...string) (paths []string) {
	for _, pattern := range patterns {
		names, _ := fs.Glob(os.DirFS(filepath.Clean(dir)), pattern) // only a malformed pattern fails
		for _, name := range names {
			paths = append(paths, filepath.Join(dir, name))
		}
	}
	return paths
}
