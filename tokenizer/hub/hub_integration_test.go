//go:build integration

package hub_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/goloadgen/go-loadgen/internal/fixture"
	"github.com/goloadgen/go-loadgen/tokenizer"
	"github.com/goloadgen/go-loadgen/tokenizer/hub"
)

// Each program downloads into its own cache, and must then find the other's copy offline.
func TestIntegrationRealHub(t *testing.T) {
	const model = "openai-community/gpt2"
	python := func(cache, offline string) string {
		t.Helper()
		const script = "import sys, huggingface_hub as hub; print(hub.hf_hub_download(sys.argv[1], 'tokenizer.json'), end='')"
		cmd := exec.CommandContext(t.Context(), fixture.Python(t), "-c", script, model)
		cmd.Env, cmd.Stderr = append(os.Environ(), "HF_HUB_CACHE="+cache, "HF_HUB_OFFLINE="+offline), t.Output()
		path, err := cmd.Output()
		if err != nil {
			t.Fatal(err)
		}
		return filepath.Dir(string(path))
	}

	ours, theirs := hub.FromEnv(), hub.Client{Cache: t.TempDir(), Offline: true}
	ours.Cache, ours.Offline = t.TempDir(), false
	dir := mustFind(t, ours, model)
	tok, err := tokenizer.Load(dir)
	if err != nil {
		t.Fatal(err)
	}
	if got, want := tok.Encode("Hello world"), []int{15496, 995}; !slices.Equal(got, want) {
		t.Errorf("ids are %v, want %v", got, want)
	}
	if found := python(ours.Cache, "1"); found != dir {
		t.Errorf("huggingface_hub found %s, want %s", found, dir)
	}
	if want := python(theirs.Cache, "0"); mustFind(t, theirs, model) != want {
		t.Errorf("did not find huggingface_hub's copy in %s", want)
	}
}
