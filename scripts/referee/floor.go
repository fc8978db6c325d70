//go:build linux

package main

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"strings"
	"syscall"
	"unsafe"
)

// floor keeps a fixed number of streams open from one epoll loop and discards what it reads.
func floor(args []string) error {
	fs := flag.NewFlagSet("floor", flag.ExitOnError)
	port := fs.Int("port", 0, "loopback port of referee serve")
	concurrency := fs.Int("concurrency", 1024, "open streams")
	requests := fs.Int("requests", 2048, "requests in all")
	isl := fs.Int("isl", 1024, "words per prompt")
	osl := fs.Int("osl", 256, "tokens per answer")
	if err := fs.Parse(args); err != nil {
		return err
	}

	body := fmt.Sprintf(`{"prompt":"%s","max_tokens":%d}`, strings.Repeat(" token", *isl), *osl)
	request := fmt.Appendf(nil, "POST /v1/completions HTTP/1.1\r\nhost: referee\r\ncontent-length: %d\r\n\r\n%s", len(body), body)
	started := 0
	send := func(fd int) error {
		if started == *requests {
			return nil
		}
		started++
		_, err := syscall.Write(fd, request)
		return err
	}

	poller, err := syscall.EpollCreate1(0)
	if err != nil {
		return err
	}
	for range min(*concurrency, *requests) {
		fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
		if err == nil {
			err = errors.Join(
				syscall.Connect(fd, &syscall.SockaddrInet4{Port: *port, Addr: [4]byte{127, 0, 0, 1}}),
				syscall.EpollCtl(poller, syscall.EPOLL_CTL_ADD, fd, &syscall.EpollEvent{Events: syscall.EPOLLIN, Fd: int32(fd)}),
				send(fd))
		}
		if err != nil {
			return err
		}
	}

	events := make([]syscall.EpollEvent, 1024)
	buf := make([]byte, 64<<10)
	for finished := 0; finished < *requests; {
		ready, _ := syscall.EpollWait(poller, events, -1)
		for _, event := range events[:max(ready, 0)] {
			n, _, errno := syscall.RawSyscall(syscall.SYS_READ, uintptr(event.Fd), uintptr(unsafe.Pointer(&buf[0])), uintptr(len(buf)))
			if errno != 0 || n == 0 {
				return fmt.Errorf("a stream ended early (errno %d)", int(errno))
			}
			if bytes.HasSuffix(buf[:n], []byte("\r\n0\r\n\r\n")) {
				finished++
				if err := send(int(event.Fd)); err != nil {
					return err
				}
			}
		}
	}
	return nil
}
