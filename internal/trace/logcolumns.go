package trace

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/goloadgen/go-loadgen/internal/text/table"
)

// Columns name a log's columns. An empty one is found by its usual names, and "none" is not read.
type Columns struct{ Time, Input, Output, Session, Class string }

const (
	timeColumn = iota
	inputColumn
	outputColumn
	sessionColumn
	classColumn
	endColumn
	elapsedColumn
	cacheHitColumn
	requestsColumn
	cacheWriteColumn
	cacheReadColumn // this and those after it are not replayed
)

const burstGPTInput = "Request tokens"

// usualNames are Azure's, BurstGPT's, LiteLLM's, OpenAI's, Anthropic's and OpenTelemetry's.
// "time" comes late, since beside another time column it is often the latency.
var usualNames = [][]string{
	timeColumn:     {"timestamp", "startTime", "@timestamp", "timestamp_ms", "ts", "arrival_time", "created_at", "created", "time", "time_ms"},
	inputColumn:    {"input_tokens", "ContextTokens", burstGPTInput, "prompt_tokens", "input_length", "usage.prompt_tokens", "usage.input_tokens", "gen_ai.usage.input_tokens"},
	outputColumn:   {"output_tokens", "GeneratedTokens", "Response tokens", "completion_tokens", "output_length", "usage.completion_tokens", "usage.output_tokens", "gen_ai.usage.output_tokens"},
	sessionColumn:  {"session_id", "conversation_id", "session", "gen_ai.conversation.id"},
	classColumn:    {"class", "model_group", "model"},
	endColumn:      {"endTime"},
	elapsedColumn:  {"Elapsed time"},
	cacheHitColumn: {"cache_hit"},
	requestsColumn: {"num_model_requests", "num_requests", "n_requests", "api_requests", "requests"},

	cacheWriteColumn: {"cache_creation_input_tokens", "usage.cache_creation_input_tokens", "message.usage.cache_creation_input_tokens"},
	cacheReadColumn:  {"cache_read_input_tokens", "usage.cache_read_input_tokens", "message.usage.cache_read_input_tokens"},
	{"NumImages", "images"},
	{"hash_ids", "cached_tokens", "cache_read_tokens", "usage.prompt_tokens_details.cached_tokens", "usage.input_tokens_details.cached_tokens"},
}

// anthropicInput matches an input column that leaves out the tokens in Anthropic's two cache columns.
var anthropicInput = regexp.MustCompile(`(?i)^((message\.)?usage\.)?input.?tokens$`)

func (c Columns) wanted() []table.Column {
	columns := make([]table.Column, len(usualNames))
	for i, names := range usualNames {
		columns[i] = table.Column{Names: names, Optional: i > outputColumn}
	}
	for i, name := range []string{c.Time, c.Input, c.Output, c.Session, c.Class} {
		if name == "none" && columns[i].Optional {
			columns[i].Names = nil
		} else if name != "" {
			columns[i] = table.Column{Names: []string{name}}
		}
	}
	return columns
}

// isLog tells a log from a trace by how the file starts.
func isLog(head []byte) bool {
	if !table.IsJSON(head) {
		return len(strings.Trim(string(head), " \t\r\n[]")) > 0
	}
	first := gjson.Parse(strings.TrimLeft(string(head), " \t\r\n["))
	has := func(keys ...string) bool {
		return slices.ContainsFunc(keys, func(key string) bool { return first.Get(gjson.Escape(key)).Exists() })
	}
	switch {
	case has("requests", "block_size", "hash_id_scope", "hash_ids", "text_input", "parent_chat_id"):
		return false
	case has("input_length", "output_length"):
		return !has("timestamp") && has(usualNames[timeColumn]...) || strings.Contains(first.Get("timestamp").Str, ":")
	}
	return !has("messages") || has(usualNames[inputColumn]...) || has("usage")
}

var unitSuffix = regexp.MustCompile(`[^a-z](s|secs?|seconds|ms|us|ns)\W*$`)

// unitInName returns the unit that a name such as "time_ms" or "Time (s)" states, or zero.
func unitInName(name string) time.Duration {
	match := unitSuffix.FindStringSubmatch(strings.ToLower(name))
	if match == nil {
		return 0
	}
	unit, _ := time.ParseDuration("1" + match[1][:strings.Index(match[1], "s")+1])
	return unit
}
