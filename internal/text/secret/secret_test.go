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
}

func TestOnlyFieldsForCredentialsAreHidden(t *testing.T) {
	body := map[string]any{
		"max_tokens": 5, "stop_token": "end", "prompt_cache_key": "tenant-0123456789", "author": "ann",
		"vendor": map[string]any{"access_token": "x", "apiKey": "sk-0123456789", "authorization": "y"}, "copy": "sk-0123456789",
	}
	want := map[string]any{
		"max_tokens": json.Number("5"), "stop_token": "end", "prompt_cache_key": "tenant-0123456789", "author": "ann",
		"vendor": map[string]any{"access_token": Mark, "apiKey": Mark, "authorization": Mark}, "copy": Mark,
	}
	if got := (Set{}).WithFields(body).HideInFields(body); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
