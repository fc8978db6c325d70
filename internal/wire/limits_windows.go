package wire

import (
	"math"

	"golang.org/x/sys/windows"
)

const (
	errProcessFiles = windows.WSAEMFILE
	errSystemFiles  = windows.ERROR_TOO_MANY_OPEN_FILES
	errNoAddress    = windows.WSAEADDRNOTAVAIL
	errAddressInUse = windows.WSAEADDRINUSE
	errNoBuffers    = windows.WSAENOBUFS
)

// fileLimit reports no limit: Windows has none that a run can reach.
func fileLimit() (limit uint64, open int) { return math.MaxUint64, 0 }
