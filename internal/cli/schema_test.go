package cli

import (
	"os"
	"sync"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/santhosh-tekuri/jsonschema/v6"
)

// wantSchema is "schema FILE…": each must be a result that the published schema describes, key for key.
func wantSchema(ts *testscript.TestScript, _ bool, files []string) {
	schema, err := resultSchema()
	ts.Check(err)
	for _, file := range files {
		result, err := readJSON(ts.MkAbs(file))
		ts.Check(err)
		ts.Check(schema.Validate(result))
	}
}

var resultSchema = sync.OnceValues(func() (*jsonschema.Schema, error) {
	published, err := readJSON("../../docs/result.schema.json")
	if err != nil {
		return nil, err
	}
	forbidOtherKeys(published)
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	if err := compiler.AddResource("result.schema.json", published); err != nil {
		return nil, err
	}
	return compiler.Compile("result.schema.json")
})

// forbidOtherKeys makes a key that the schema forgot an error. Readers must allow new keys, so
// the published schema does.
func forbidOtherKeys(schema any) {
	object, _ := schema.(map[string]any)
	for _, inner := range object {
		forbidOtherKeys(inner)
	}
	if object["type"] == "object" && object["properties"] != nil {
		object["additionalProperties"] = false
	}
}

func readJSON(path string) (any, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return jsonschema.UnmarshalJSON(file)
}
