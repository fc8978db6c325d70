// Package wire sends generation requests to an OpenAI-compatible server and times the replies.
//
// A [Client] owns the connections. On Linux, a few epoll loops read and write all the plain
// ones, so that no goroutine wakes for a token. TLS, custom diallers
// and other systems use a goroutine per connection. Wherever the kernel can say when bytes
// arrived, that is a token's time, however late the process gets to them.
//
// Both paths push what they read into the same decoder, a stack of state machines that gives
// the same answer wherever a read ends:
//
//	decoder   the HTTP head, and the body's framing
//	splitter  server-sent events
//	event     one event's JSON, validated and read in a single pass
//	tally     tokens, their times, and whether the request succeeded
package wire
