package cli

import (
	"os"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// The files in testdata/format1/saved are as a release wrote them, and never change.
func TestFormat1StillOpens(t *testing.T) {
	params := scriptParams("testdata/format1")
	setup := params.Setup
	params.Setup = func(env *testscript.Env) error {
		if err := os.CopyFS(env.WorkDir, os.DirFS("testdata/format1/saved")); err != nil {
			return err
		}
		return setup(env)
	}
	testscript.Run(t, params)
}
