package wire

import (
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

type verb uint8

const (
	addConn verb = iota
	startRequest
	closeConn
	stopLoop
)

// A command asks a loop to do something. Only the loop touches its connections' descriptors.
type command struct {
	verb verb
	conn *polledConn
}

// An inbox carries commands to a loop, and wakes it only if it is asleep.
type inbox struct {
	bell int // an eventfd that the loop polls

	mu       sync.Mutex
	commands []command
	asleep   bool
	shut     bool
}

// post reports false if the loop has ended.
func (b *inbox) post(cmd command) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.shut {
		return false
	}
	b.commands = append(b.commands, cmd)
	if b.asleep {
		b.asleep = false
		one := uint64(1) // the bell is polled for edges, so it never needs reading
		_, _, _ = unix.RawSyscall(unix.SYS_WRITE, uintptr(b.bell), uintptr(unsafe.Pointer(&one)), unsafe.Sizeof(one))
	}
	return true
}

// maySleep reports whether the inbox is empty, and if so has the next post ring the bell.
func (b *inbox) maySleep() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.asleep = len(b.commands) == 0
	return b.asleep
}

// collect returns the commands, and takes spare to put the next ones in.
func (b *inbox) collect(spare []command) []command {
	b.mu.Lock()
	defer b.mu.Unlock()
	commands := b.commands
	b.commands, b.asleep = spare[:0], false
	return commands
}

// seal returns the last commands, and refuses any more.
func (b *inbox) seal() []command {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.shut = true
	_ = unix.Close(b.bell)
	return b.commands
}
