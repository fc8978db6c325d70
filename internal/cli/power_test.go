package cli

import (
	"fmt"
	"os"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

// writePowerLog is "powerlog FILE": two GPUs draw 200 and 300 W for the next few minutes.
func writePowerLog(ts *testscript.TestScript, _ bool, args []string) {
	log, start := []byte("timestamp,gpu,socket_power\n"), time.Now().Unix()-5
	for second := range int64(400) {
		log = fmt.Appendf(log, "%d,0,200\n%[1]d,1,300\n", start+second)
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), log, 0o600))
}
