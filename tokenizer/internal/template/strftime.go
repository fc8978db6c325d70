package template

import (
	"fmt"
	"regexp"
	"time"
)

var directive = regexp.MustCompile(`%-?.`)

// layouts gives the Go layout of each strftime directive, in the C locale.
var layouts = map[string]string{
	"%Y": "2006", "%y": "06", "%m": "01", "%-m": "1", "%B": "January", "%b": "Jan",
	"%d": "02", "%-d": "2", "%e": "_2", "%j": "002", "%A": "Monday", "%a": "Mon",
	"%H": "15", "%I": "03", "%-I": "3", "%M": "04", "%S": "05", "%p": "PM",
	"%F": time.DateOnly, "%T": time.TimeOnly, "%X": time.TimeOnly, "%R": "15:04",
	"%D": "01/02/06", "%x": "01/02/06", "%c": time.ANSIC, "%%": "%",
	"%z": "", "%Z": "", // the time that transformers formats has no zone
}

func strftime(t time.Time, format string) (text string, err error) {
	text = directive.ReplaceAllStringFunc(format, func(name string) string {
		layout, ok := layouts[name]
		if !ok {
			err = fmt.Errorf("strftime_now: the directive %q is not supported", name)
		}
		return t.Format(layout)
	})
	return text, err
}
