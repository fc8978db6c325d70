package cli

import (
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/goloadgen/go-loadgen/internal/atomicfile"
	"github.com/goloadgen/go-loadgen/internal/trace"
)

// inputFlags lists the flags, of any command, that name something to read, and the files that a value stands for.
var inputFlags = []struct {
	name  string
	files func(path string) []string
}{
	{"dataset", oneFile}, {"dataset-path", oneFile}, {"chat-template-file", oneFile}, {"ca-cert", oneFile},
	{"runners", oneFile}, {"changelog", oneFile}, {"traces", traceFiles}, {"input-file", traceFiles},
	{"model", tokenizerFiles}, {"tokenizer", tokenizerFiles},
}

// checkOutputs returns an error if a file that cmd is to write is one that it reads, or is written twice.
func checkOutputs(cmd *cobra.Command, outputs ...atomicfile.File) error {
	var inputs []atomicfile.File
	for _, input := range inputFlags {
		flag := cmd.Flags().Lookup(input.name)
		if flag != nil && flag.Value.String() != "" {
			inputs = append(inputs, atomicfile.Files("--"+input.name, input.files(flag.Value.String())...)...)
		}
	}
	for _, path := range cmd.Flags().Args() {
		files := oneFile(path)
		switch cmd.Name() {
		case "replay":
			files = traceFiles(path)
		case "report":
			files = resultFiles(path)
		}
		inputs = append(inputs, atomicfile.Files("the argument "+path, files...)...)
	}
	return atomicfile.CheckApart(inputs, outputs)
}

// checkCommonOutputs runs before every command, for the outputs that no one command names.
func checkCommonOutputs(cmd *cobra.Command, _ []string) error {
	var outputs []atomicfile.File
	if cmd.Flags().Changed("out-dir") {
		// Only a file that is there can be an input, so the points' names need not be known yet.
		dir := cmd.Flags().Lookup("out-dir").Value.String()
		outputs = atomicfile.Files("--out-dir", glob(dir, "report.html", "search.json", ".lock", "logs/*_conc*.log",
			"dataset_conc*.json", "[0-9]*_conc*.json", "*_recipe-*.json")...)
	}
	if err := checkOutputs(cmd, outputs...); err != nil || cmd.OutOrStdout() != os.Stdout {
		return err
	}
	return checkOutputs(cmd, atomicfile.File{Option: "standard output", Path: os.Stdout.Name()})
}

func oneFile(path string) []string { return []string{path} }

func traceFiles(path string) []string {
	files := oneFile(path)
	for _, file := range glob(path, "*") {
		if trace.IsTraceFile(file) {
			files = append(files, file)
		}
	}
	return files
}

// resultFiles returns the files that a folder of results may be read from, at any depth.
func resultFiles(path string) []string {
	files := oneFile(path)
	_ = fs.WalkDir(os.DirFS(path), ".", func(name string, _ fs.DirEntry, _ error) error {
		if trace.IsTraceFile(name) { // results have the same extensions
			files = append(files, filepath.Join(path, name))
		}
		return nil // reading the results will report what cannot be read
	})
	return files
}

// tokenizerFiles returns what tokenizer.Load reads, which includes the settings beside a file.
func tokenizerFiles(path string) []string {
	info, err := os.Stat(path)
	if err != nil {
		return nil
	}
	names := []string{"tokenizer_config.json", "special_tokens_map.json", "chat_template.json", "chat_template.jinja"}
	files, dir := oneFile(path), filepath.Dir(path)
	if info.IsDir() {
		dir, names = path, append(names, "tokenizer.json", "tiktoken.model")
	}
	for _, name := range names {
		files = append(files, glob(dir, name, name+".gz")...)
	}
	return files
}

// glob returns the paths in dir that match a pattern. The folder's own name is no pattern.
func glob(dir string, patterns ...string) (paths []string) {
	for _, pattern := range patterns {
		names, _ := fs.Glob(os.DirFS(filepath.Clean(dir)), pattern) // only a malformed pattern fails
		for _, name := range names {
			paths = append(paths, filepath.Join(dir, name))
		}
	}
	return paths
}
