package cli

import (
	"os"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// The folder in testdata/search1/saved is as the first release wrote it, and never changes.
func TestASearchOfTheFirstReleaseResumes(t *testing.T) {
	params := scriptParams("testdata/search1")
	setup := params.Setup
	params.Setup = func(env *testscript.Env) error {
		if err := os.CopyFS(env.WorkDir, os.DirFS("testdata/search1/saved")); err != nil {
			return err
		}
		return setup(env)
	}
	testscript.Run(t, params)
}
