package wire

import (
	"errors"
	"fmt"
	"os"
	"runtime"
)

// ErrLimit marks an error that comes from a limit of this machine, and not from the server.
var ErrLimit = errors.New("client limit")

const (
	spareFiles = 24 // for side calls and result files

	// A loop that has more streams finds more of them ready at each wake-up, and so costs less
	// per token. Another is added only when each has connsPerLoop, up to one a core.
	connsPerLoop = 128
	maxLoops     = 16
	filesPerLoop = 3
)

// checkLimits makes sure that this machine allows n connections, of which some are missing.
func checkLimits(n, missing int) error {
	spare := spareFiles + filesPerLoop*min(n/connsPerLoop, runtime.GOMAXPROCS(0), maxLoops)
	if limit, open := fileLimit(); uint64(open+missing+spare) > limit {
		return fmt.Errorf("%w: %d connections need %d open files, and the limit is %d: %s",
			ErrLimit, n, open+missing+spare, limit, raiseFiles(fmt.Sprint(open+missing+1024)))
	}
	if text, err := os.ReadFile("/proc/sys/net/ipv4/ip_local_port_range"); err == nil {
		return checkPorts(n, string(text))
	}
	return nil
}

func checkPorts(n int, portRange string) error {
	var low, high int
	if found, _ := fmt.Sscan(portRange, &low, &high); found == 2 && n > high-low+1 {
		return fmt.Errorf("%w: %d connections need as many local ports, and there are %d: %s", ErrLimit, n, high-low+1, raisePorts())
	}
	return nil
}

// limitError explains an error that a local limit caused, and returns nil for any other.
func limitError(err error) error {
	var advice string
	switch {
	case errors.Is(err, errProcessFiles):
		advice = "out of open files: " + raiseFiles("N")
	case errors.Is(err, errSystemFiles):
		advice = "the machine is out of open files: raise the system's limit (fs.file-max on Linux)"
	case errors.Is(err, errNoAddress), errors.Is(err, errAddressInUse):
		advice = "no local port or address is free: " + raisePorts()
	case errors.Is(err, errNoBuffers):
		advice = "out of memory for sockets: lower the concurrency, or shard the run over more machines"
	default:
		return nil
	}
	return fmt.Errorf("%w: %s (%w)", ErrLimit, advice, err)
}

func raiseFiles(to string) string {
	return fmt.Sprintf("raise it with `ulimit -n %s` (in Docker, `--ulimit nofile=%[1]s`; under systemd, LimitNOFILE), "+
		"or lower the concurrency", to)
}

func raisePorts() string {
	command := `sysctl -w net.ipv4.ip_local_port_range="1024 65535"`
	switch runtime.GOOS {
	case "darwin":
		command = "sysctl -w net.inet.ip.portrange.first=1024"
	case "windows":
		command = "netsh int ipv4 set dynamicport tcp start=1025 num=64510"
	}
	return "widen the range with `" + command + "`, or shard the run over more machines"
}
