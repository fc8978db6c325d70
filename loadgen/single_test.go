package loadgen

import (
	"context"
	"testing"
)

func TestOnlyAnUntouchedScriptIsBypassed(t *testing.T) {
	plan, err := Synthetic{}.Prepare(t.Context(), Setup{})
	if err != nil || plan.singleRequest() == nil {
		t.Fatalf("a synthetic session takes a goroutine (error: %v)", err)
	}
	inner := plan.Script
	plan.Script = func(ctx context.Context, s *Session) error { return inner(ctx, s) }
	if plan.singleRequest() != nil {
		t.Error("a wrapped script would never be called")
	}
}
