package protocol

import (
	"bytes"
	"cmp"
	"fmt"
	"html"
	"net/http"
	"regexp"
	"strings"
	"sync"

	"github.com/tidwall/gjson"
	"github.com/valyala/fasthttp"

	"github.com/goloadgen/go-loadgen/internal/text/secret"
	"github.com/goloadgen/go-loadgen/internal/wire"
)

// Explain words an error reply as one printable line that has none of the secrets.
func Explain(status int, body []byte, secrets secret.Set) string {
	_, message := explainPage(status, "", body[:min(len(body), maxPage)])
	return wire.Clean(message, secrets)
}

// explainPage names a body that is no completion.
func explainPage(status int, location string, body []byte) (kind, message string) {
	body = bytes.TrimSpace(bytes.TrimPrefix(body, []byte(bom)))
	text := errorText(body)
	isHTML := bytes.HasPrefix(body, []byte("<"))
	if isHTML {
		text = "an HTML page, perhaps from a proxy: " + pageTitle(body)
	}
	switch {
	case status != http.StatusOK:
	case isHTML:
		return wire.KindMalformed, "the reply is " + text
	case bytes.HasPrefix(body, []byte("data:")):
		return wire.KindMalformed, "the server sent an event stream in reply to a request that asked for none: " +
			"turn streaming on"
	default:
		return wire.KindMalformed, "the reply is not JSON: " + text
	}

	message = fmt.Sprintf("HTTP %d", status)
	if name := fasthttp.StatusMessage(status); !strings.HasPrefix(name, "Unknown") {
		message += " " + name
	}
	if location != "" {
		message += " to " + excerpt([]byte(location))
	}
	if len(body) > 0 {
		message += ": " + text
	}
	if status == http.StatusTooManyRequests {
		return wire.KindHTTPStatus, message // a quota of tokens can read much like a context limit
	}
	return errorKind(body, wire.KindHTTPStatus), message
}

var messagePaths = []string{"error.message", "error", "message", "detail", "detail.0.msg", "choices.0.error.message"}

// errorText finds the message in any server's error, or else quotes it.
func errorText(body []byte) string {
	if len(body) == 0 {
		return "the server sent an error with no message"
	}
	if body[0] == '{' {
		for _, path := range messagePaths {
			if text := gjson.GetBytes(body, path).Str; text != "" {
				if details := gjson.GetBytes(body, "details"); details.IsObject() { // Dynamo's message says little
					text += " " + details.Raw
				}
				return excerpt([]byte(text))
			}
		}
	}
	return excerpt(body)
}

// overflowSigns match what servers say when a request does not fit the context. Each says that the
// limit was passed, since other errors name the limit too, such as one for a lack of memory.
var overflowSigns = sync.OnceValue(func() *regexp.Regexp {
	const limit = `(context[ _-]?(length|size|window|limit)|max_model_len|max_seq_len|max_num_tokens|model token limit|` +
		`max(imum)? (context|(model|input|prompt|sequence|allowed)( input)? length|number of (input )?tokens))`
	return regexp.MustCompile(`(?i)` + strings.Join([]string{
		`(exceed(s|ed|ing)?|(longer|greater|larger|more) than|too (long|large) for|fit in(to)?)[ _]([\w'’]+ ){0,4}` + limit,
		`context[ _]?(length|window|limit)[ _]?(is |was )?(exceeded|overflow)`, // OpenAI's code, LiteLLM's class
		`maximum (context|prompt) length is \d|context length is only`,         // vLLM, OpenAI, xAI
		`requested token count exceeds`, // SGLang
		`default_max_tokens`,            // TensorRT-LLM
		`"type": ?"context_length"`,     // Dynamo
		`(prompt|input) (is )?too long|reduce the length of the messages`,  // Anthropic, Bedrock, Groq
		`inputs.? (tokens \+ .?max_new_tokens.? must|must have less than)`, // TGI
	}, "|"))
})

// errorKind tells a context overflow from other errors.
func errorKind(body []byte, otherwise string) string {
	const maxSearched = 4 << 10 // the search holds up the reader's other streams
	// The text is there unescaped too, for servers that escape an apostrophe.
	if overflowSigns().MatchString(string(body[:min(len(body), maxSearched)]) + "\n" + errorText(body)) {
		return wire.KindContextOverflow
	}
	return otherwise
}

var htmlPatterns = sync.OnceValues(func() (title, markup *regexp.Regexp) {
	return regexp.MustCompile(`(?is)<title[^>]*>(.*?)</title>`),
		regexp.MustCompile(`(?is)<script.*?</script>|<style.*?</style>|<[^>]*>`)
})

// pageTitle returns an HTML page's title, or else the start of its text.
func pageTitle(body []byte) string {
	title, markup := htmlPatterns()
	if match := title.FindSubmatch(body); match != nil {
		body = match[1]
	}
	text := html.UnescapeString(string(markup.ReplaceAll(body, []byte(" "))))
	return cmp.Or(excerpt(bytes.TrimSpace([]byte(text))), "(no text)")
}

// excerpt copies enough of a server's text to fill a message.
func excerpt(text []byte) string { return string(text[:min(len(text), 2*wire.MaxMessage)]) }
