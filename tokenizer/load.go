package tokenizer

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/goloadgen/go-loadgen/internal/files"
)

// Limits on files, once unzipped. The largest in use are about 35 MB and 1 MB.
const (
	maxTokenizerBytes = 256 << 20
	maxConfigBytes    = 32 << 20
)

// Load reads a tokenizer. The path is a tokenizer.json or tiktoken.model, under any name,
// or a folder that holds one. The files tokenizer_config.json, special_tokens_map.json,
// chat_template.jinja and chat_template.json are read from the same folder, if they are
// there. Any of them may be gzipped, with ".gz" added to its name.
func Load(path string) (*Tokenizer, error) {
	file, err := locate(path)
	if err != nil {
		return nil, err
	}
	data, err := files.Read(file, maxTokenizerBytes)
	if err != nil {
		return nil, err
	}
	cfg, err := readConfig(filepath.Dir(file))
	if err != nil {
		return nil, err
	}
	t, err := parse(data, cfg)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	return t, nil
}

// locate returns the file that holds the vocabulary.
func locate(path string) (string, error) {
	info, err := os.Stat(path)
	if err != nil {
		return "", err
	}
	if !info.IsDir() {
		return path, nil
	}
	if file, ok := firstFile(path, "tokenizer.json", "tiktoken.model"); ok {
		return file, nil
	}
	if file, ok := firstFile(path, "tokenizer.model", "tekken.json", "vocab.json"); ok {
		return "", fmt.Errorf("%s: this format is not supported: convert it to a tokenizer.json with save_pretrained in transformers", file)
	}
	return "", fmt.Errorf("%s holds no tokenizer.json or tiktoken.model: %w", path, fs.ErrNotExist)
}

// firstFile returns the first of names that is in dir, gzipped or not. A file that is
// there but cannot be read counts, so that reading it reports why.
func firstFile(dir string, names ...string) (path string, ok bool) {
	for _, name := range names {
		for _, suffix := range []string{"", ".gz"} {
			path = filepath.Join(dir, name+suffix)
			if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
				return path, true
			}
		}
	}
	return "", false
}

// parse tells the format from the content.
func parse(data []byte, cfg *config) (*Tokenizer, error) {
	firstLine, _, _ := bytes.Cut(bytes.TrimSpace(data), []byte("\n"))
	if bytes.HasPrefix(firstLine, []byte("{")) {
		return readPipeline(data, cfg)
	}
	if _, _, ok := parseRank(bytes.TrimSpace(firstLine)); ok {
		return readTiktoken(data, cfg)
	}
	if bytes.HasPrefix(firstLine, []byte("version https://git-lfs")) {
		return nil, errors.New(`this is a Git LFS pointer: fetch the file itself with "git lfs pull"`)
	}
	return nil, errors.New("this is neither a tokenizer.json nor a tiktoken.model")
}

// decodeJSON is json.Unmarshal with the line number of a syntax error.
func decodeJSON(data []byte, target any) error {
	err := json.Unmarshal(data, target)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("line %d: invalid JSON: %w", 1+bytes.Count(data[:syntax.Offset], []byte("\n")), err)
	}
	return err
}
