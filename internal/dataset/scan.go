package dataset

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/goloadgen/go-loadgen/internal/files"
	"github.com/goloadgen/go-loadgen/internal/text/jsontext"
)

const (
	maxFile  = 8 << 30
	maxEntry = 256 << 20
)

var errNotObject = errors.New("not a JSON object")

// Scan visits each object of a JSON Lines file, or of a file that is one array.
// It adds the file and the line to any error that visit returns.
func Scan(path string, visit func(line int, object gjson.Result) error) error {
	file, err := files.Open(path, maxFile)
	if err != nil {
		return err
	}
	defer file.Close()
	objects := jsontext.NewScanner(bufio.NewReaderSize(file, 64<<10), maxEntry)
	for {
		text, line, err := objects.Next()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case errors.Is(err, jsontext.ErrOpenArray):
			err = errors.New("not valid JSON: the file ends too early")
		case errors.Is(err, jsontext.ErrLimit):
		case err != nil:
			return err // it names the file
		case objects.AfterArray():
			err = errors.New("more follows the array")
		default:
			err = checkObject(text)
		}
		if err == nil {
			err = visit(line, gjson.ParseBytes(text))
		}
		if err != nil {
			return fmt.Errorf("%s: line %d: %w", path, line, err)
		}
	}
}

func checkObject(text []byte) error {
	switch {
	case bytes.ContainsAny(text[:1], `"[-0123456789`):
		return errNotObject
	case text[0] != '{':
		return fmt.Errorf("not valid JSON: want an object, found %q", text)
	case !json.Valid(text):
		return fmt.Errorf("not valid JSON: %w", json.Unmarshal(text, new(json.RawMessage)))
	case !utf8.Valid(text):
		return errors.New("the text is not UTF-8: save the file as UTF-8")
	}
	return nil
}
