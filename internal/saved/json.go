package saved

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/goloadgen/go-loadgen/internal/files"
)

// maxFileSize leaves room for benchmark_serving.py's --save-detailed, which keeps every reply.
const maxFileSize = 512 << 20

// readObjects returns the objects in a file: one, a list, or several in a row, as
// vLLM's --append-result leaves them.
func readObjects(path string) ([]gjson.Result, error) {
	data, err := files.Read(path, maxFileSize)
	if err != nil {
		return nil, err
	}
	if json.Valid(data) {
		return gjson.ParseBytes(data).Array(), nil // a lone object is a list of one
	}
	objects, err := parseSequence(standardize(string(data)))
	if err != nil {
		return nil, fmt.Errorf("%s is damaged or is not JSON: %w", path, err)
	}
	return objects, nil
}

// startsWithResult tells SGLang's appended results from the records, datasets and traces that
// share their extension, and may be far larger.
func startsWithResult(path string) bool {
	const headSize = 1 << 20 // the server's settings come before the figures
	file, err := files.Open(path, maxFileSize)
	if err != nil {
		return true // reading will say why
	}
	defer file.Close()
	head, _ := io.ReadAll(io.LimitReader(file, headSize))
	return gjson.GetBytes(head, "output_throughput").Exists()
}

var stringOrNonFinite = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|-?Infinity|NaN`)

// standardize turns the NaN and Infinity that Python writes into null.
func standardize(text string) string {
	return stringOrNonFinite.ReplaceAllStringFunc(text, func(match string) string {
		if match[0] == '"' {
			return match
		}
		return "null"
	})
}

func parseSequence(text string) ([]gjson.Result, error) {
	if strings.TrimSpace(text) == "" {
		return nil, errors.New("it is empty")
	}
	var objects []gjson.Result
	for values := json.NewDecoder(strings.NewReader(text)); ; {
		var raw json.RawMessage
		switch err := values.Decode(&raw); {
		case errors.Is(err, io.EOF):
			return objects, nil
		case errors.Is(err, io.ErrUnexpectedEOF):
			return nil, errors.New("it is cut short")
		case err != nil:
			return nil, err
		}
		objects = append(objects, gjson.ParseBytes(raw).Array()...)
	}
}
