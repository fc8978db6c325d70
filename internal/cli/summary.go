package cli

import "github.com/goloadgen/go-loadgen/internal/text/display"

var onlyIf = display.OnlyIf
