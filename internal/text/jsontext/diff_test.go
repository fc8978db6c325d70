package jsontext

import (
	"encoding/json"
	"testing"
)

func TestAHiddenSecretMatchesAnyText(t *testing.T) {
	for _, test := range []struct {
		a, b string
		same bool
	}{
		{`{"k":"[redacted]"}`, `{"k":"tenant"}`, true},
		{`{"k":["a.b"]}`, `{"k":["a.[redacted]"]}`, true},
		{`{"k":["axb"]}`, `{"k":["a.[redacted]"]}`, false},
		{`{"k":"[redacted]"}`, `{}`, false},
		{`{"k":"a"}`, `{"k":"ab"}`, false},
	} {
		if got := Diff(json.RawMessage(test.a), json.RawMessage(test.b)); (got == nil) != test.same {
			t.Errorf("%s and %s gave %q", test.a, test.b, got)
		}
	}
}
