// Package wire sends HTTP requests and times the replies.
//
// A [Client] owns the connections. On Linux, a few epoll loops read and write them all, in clear
// or under TLS, so that no goroutine wakes for a token. Custom diallers, TLS renegotiation and
// other systems use a goroutine per connection. Wherever the kernel can say when bytes
// arrived, that is a token's time, however late the process gets to them.
//
// Both paths push what they read into a [Response], which undoes HTTP's framing and gives the
// body to the request's [Decoder]. This package knows nothing of what a body holds.
package wire
