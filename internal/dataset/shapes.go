package dataset

import "regexp"

// This file is all that the package knows of other people's formats. Names are matched in any
// letter case, and the first that a row has is used.

// A shape is one way in which a row holds its prompt.
type shape struct {
	names   []string
	list    Kind     // what a list of turns under one of the names is
	context []string // text that follows the prompt, after a blank line
	reply   []string // the recorded answer
}

var (
	contexts = []string{"input", "context"}
	replies  = []string{"output", "response", "completion"}

	shapes = []shape{
		{names: []string{"messages"}, list: Messages}, // OpenAI, Anthropic
		{names: []string{"prompt"}, list: Messages},   // vLLM, TensorRT-LLM, TRL
		{names: []string{"conversations", "conversation"}, list: ShareGPT},
		{names: []string{"contents"}, list: Messages},                                                                       // Gemini
		{names: []string{"turns"}, list: Turns},                                                                             // MT-Bench, aiperf
		{names: []string{"instruction", "question", "query", "problem"}, list: Messages, context: contexts, reply: replies}, // Alpaca, Dolly
		{names: []string{"input", "inputs", "text", "texts", "text_input"}, list: Messages, context: contexts, reply: replies},
		{names: []string{"prompt_token_ids", "input_ids", "token_ids"}, list: Messages},
	}

	// An envelope is an object whose members count as the row's own. In those that are a
	// request's body, a member that is not known is a request field.
	bodyEnvelopes  = []string{"body", "payload", "extra", "extra_body"}
	otherEnvelopes = []string{"input", "request", "params", "parameters", "sampling_params"}

	systems       = []string{"system", "system_prompt", "system_message", "instructions"}
	images        = []string{"image", "images", "image_url", "image_urls", "image_files"}
	inputLengths  = []string{"input_tokens", "input_len", "input_length", "prompt_len", "prompt_tokens", "num_tokens", "isl"}
	outputLengths = []string{
		"output_tokens", "max_tokens", "max_completion_tokens", "max_output_tokens", "max_new_tokens",
		"output_len", "output_length", "expected_output_len", "completion_tokens", "osl",
	}
	// Under ownLengths, a value that is no length is an error. Under the other names it is only left unsent.
	ownLengths = []string{"input_tokens", "output_tokens", "max_tokens", "max_completion_tokens"}

	// chatFields are request fields that only the chat API has. They may change the prompt's length.
	chatFields = []string{
		"tools", "tool_choice", "parallel_tool_calls", "functions", "function_call", "documents", "reasoning_effort",
		"chat_template_kwargs", "add_generation_prompt", "continue_final_message",
	}
	numberFields = []string{
		"temperature", "top_p", "top_k", "min_p", "n", "seed", "min_tokens", "top_logprobs", "priority",
		"frequency_penalty", "presence_penalty", "repetition_penalty",
	}
	otherFields = []string{
		"stop", "stop_token_ids", "ignore_eos", "logprobs", "logit_bias", "response_format", "structured_outputs",
		"guided_json", "guided_regex", "guided_choice", "guided_grammar", "cache_salt",
	}
	// runFields belong to the run, so a row's are never sent.
	runFields = []string{"model", "stream", "stream_options"}

	// turnFields are what a message may have besides its role and content.
	turnFields = []string{"name", "tool_calls", "tool_call_id", "function_call", "reasoning_content", "reasoning", "images", "audio"}
	speakers   = map[string]string{
		"human": "user", "prompter": "user",
		"gpt": "assistant", "chatgpt": "assistant", "bing": "assistant", "bard": "assistant", "model": "assistant",
	}

	// descriptive matches the names of what says where a row is from, or how to mark an answer.
	descriptive = regexp.MustCompile(`^(.*_)?(id|ids|idx|index|uuid|hash|category|class|turn|source|tags?|labels?|meta|metadata|language|` +
		`score|rating|difficulty|level|split|url|method|references?|answers?|solution|test|output|response|completion|target|chosen|rejected)$`)
	// workLike matches the names under which even a short text changes the work.
	workLike = regexp.MustCompile(`model|lora|adapter|session|time|delay|token|len$|length|image|audio|video|tool|` +
		`prompt|instruction|question|context|input|system|prefix|suffix|schema|grammar|regex|contents|passage|document|choice|option|^([a-e]|[io]sl)$`)
)
