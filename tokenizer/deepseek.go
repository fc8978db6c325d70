package tokenizer

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// The special tokens of DeepSeek-V4's format.
const (
	deepSeekBegin     = "<｜begin▁of▁sentence｜>"
	deepSeekEnd       = "<｜end▁of▁sentence｜>"
	deepSeekUser      = "<｜User｜>"
	deepSeekAssistant = "<｜Assistant｜>"
	deepSeekReminder  = "<｜latest_reminder｜>" // earlier DeepSeek models lack this one
	deepSeekThink     = "<think>"
	deepSeekAnswer    = "</think>"
)

func hasDeepSeekV4Tokens(added map[string]int) bool {
	for _, token := range []string{
		deepSeekBegin, deepSeekEnd, deepSeekUser, deepSeekAssistant, deepSeekReminder, deepSeekThink, deepSeekAnswer,
	} {
		if _, ok := added[token]; !ok {
			return false
		}
	}
	return true
}

func renderDeepSeekV4(messages []Message, args map[string]any) (string, error) {
	thinking, err := deepSeekThinks(args)
	if err != nil {
		return "", err
	}
	turns, lastAsk := deepSeekTurns(messages, thinking)
	text := []string{deepSeekBegin}
	for i, turn := range turns {
		reasons := thinking && i >= lastAsk // only the answer to the last question has reasoning
		switch turn.Role {
		case "system":
			text = append(text, turn.Content)
		case "latest_reminder":
			text = append(text, deepSeekReminder, turn.Content)
		case "user", "developer":
			text = append(text, deepSeekUser, turn.Content)
			if i == len(turns)-1 || turns[i+1].Role == "assistant" || turns[i+1].Role == "latest_reminder" {
				opening := deepSeekAnswer
				if reasons {
					opening = deepSeekThink
				}
				text = append(text, deepSeekAssistant, opening)
			}
		case "assistant":
			if reasons {
				text = append(text, deepSeekAnswer)
			}
			text = append(text, turn.Content, deepSeekEnd)
		default:
			return "", fmt.Errorf("DeepSeek-V4 has no role %.40q", turn.Role)
		}
	}
	return strings.Join(text, ""), nil
}

// deepSeekThinks reads the arguments. It ignores those it does not know, as a template
// would, but refuses those that would change the prompt in ways that are not built in.
func deepSeekThinks(args map[string]any) (bool, error) {
	thinking := args["thinking"] != false && args["enable_thinking"] != false
	switch mode := args["thinking_mode"]; mode {
	case nil:
	case "thinking", "chat":
		thinking = mode == "thinking"
	default:
		return false, fmt.Errorf(`thinking_mode is %v: it must be "thinking" or "chat"`, mode)
	}
	if args["tools"] != nil || thinking && (args["reasoning_effort"] == "max" || args["drop_thinking"] == false) {
		return false, errors.New(`DeepSeek-V4's format is built in without tools, reasoning_effort "max" and drop_thinking false: use a template for these`)
	}
	return thinking, nil
}

// deepSeekTurns joins neighbouring user messages and tool results into one turn, and returns
// the index of the last turn that asks for an answer, or -1.
func deepSeekTurns(messages []Message, thinking bool) (turns []Message, lastAsk int) {
	for _, message := range messages {
		if message.Role == "tool" {
			message = Message{Role: "user", Content: "<tool_result>" + message.Content + "</tool_result>"}
		}
		if last := len(turns) - 1; last >= 0 && message.Role == "user" && turns[last].Role == "user" {
			turns[last].Content += "\n\n" + message.Content
		} else {
			turns = append(turns, message)
		}
	}
	lastAsk = len(turns) - 1
	for lastAsk >= 0 && turns[lastAsk].Role != "user" && turns[lastAsk].Role != "developer" {
		lastAsk--
	}
	if !thinking || lastAsk < 0 {
		return turns, lastAsk
	}
	earlier := slices.DeleteFunc(turns[:lastAsk], func(turn Message) bool { return turn.Role == "developer" })
	return append(earlier, turns[lastAsk:]...), len(earlier)
}
