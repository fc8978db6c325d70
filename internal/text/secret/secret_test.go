package secret

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"reflect"
	"testing"
)

func TestHide(t *testing.T) {
	address, _ := url.Parse("http://me:hunter2@host?api_key=abc&version=2")
	secrets := Set{""}.WithURL(address).WithHeaders([][2]string{
		{"Authorization", "Bearer sk-0123456789abcdefghij"}, {"X-Team", "blue"},
	})
	for text, want := range map[string]string{
		"bad Bearer sk-0123456789abcdefghij.": "bad Bearer [redacted].",
		"bad key sk-01234***cdefghij":         "bad key [redacted]***[redacted]",
		"Basic bWU6aHVudGVyMg== of team blue": "Basic [redacted] of team blue",
		"hunter2 abc abcd version 2":          "[redacted] [redacted] abcd version 2",
	} {
		if got := secrets.Hide(text); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}

	if err := secrets.HideInError(fmt.Errorf("hunter2: %w", io.EOF)); err.Error() != "[redacted]: EOF" || !errors.Is(err, io.EOF) {
		t.Errorf("got the error %v", err)
	}
	got := secrets.HideInFields(map[string]any{"max_tokens": 5, "stop_token": "end", "vendor": map[string]any{"access_token": "x"}})
	if want := (map[string]any{"max_tokens": json.Number("5"), "stop_token": "end", "vendor": map[string]any{"access_token": Mark}}); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
