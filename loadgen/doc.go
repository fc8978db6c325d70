// Package loadgen measures an OpenAI-compatible LLM server as a client sees it.
//
// [Run] sends a [Workload] at the load that a [Config] asks for, and returns a [Result]
// with time to first token (TTFT), time per output token (TPOT) and throughput. A figure
// is true or it is marked: a failed request improves nothing, a missing value is never
// zero, and the result says when the client itself was the limit.
//
// [Synthetic] makes prompts of exact length and [Dataset] sends prompts from a file.
// Anything else, such as a conversation or an agent with sub-agents, is a [Workload]
// whose script calls [Session.Do].
//
// A Result marshals to the JSON file that the loadgen command writes, and unmarshals
// from it. [Merge] adds up the results of a run that several machines shared.
package loadgen
