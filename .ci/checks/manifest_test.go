// Package checks is a module of its own, so that Kubernetes and the API checker stay out
// of the dependencies of everyone who imports loadgen.
package checks

import (
	"fmt"
	"os"
	"slices"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	"sigs.k8s.io/yaml"
)

func TestManifestIsAnIndexedJob(t *testing.T) {
	manifest, err := os.ReadFile("../../examples/kubernetes/job.yaml")
	if err != nil {
		t.Fatal(err)
	}
	var job batchv1.Job
	if err := yaml.UnmarshalStrict(manifest, &job); err != nil {
		t.Fatal(err)
	}
	if got, want := job.GroupVersionKind(), batchv1.SchemeGroupVersion.WithKind("Job"); got != want {
		t.Errorf("the manifest is a %v, want %v", got, want)
	}
	spec := job.Spec
	if *spec.CompletionMode != batchv1.IndexedCompletion || *spec.Parallelism != *spec.Completions {
		t.Errorf("all shards must be indexed and run at once: %v, %d of %d", *spec.CompletionMode, *spec.Parallelism, *spec.Completions)
	}
	if want := fmt.Sprintf("--shard=auto/%d", *spec.Completions); !slices.Contains(spec.Template.Spec.Containers[0].Args, want) {
		t.Errorf("the container's arguments lack %s", want)
	}
}
