package configs

import (
	"math"
	"strings"

	"github.com/goloadgen/go-loadgen/internal/power"
	"github.com/goloadgen/go-loadgen/loadgen"
)

// withPower adds a run's energy to its row, rounded as InferenceX does.
func withPower(row map[string]any, res *loadgen.Result) map[string]any {
	if row == nil || res.Power == nil {
		return row
	}
	row["power_metric_schema_version"], row["power_valid"] = power.SchemaVersion, 0
	for _, name := range power.FigureNames {
		scale := 1e3
		if strings.HasPrefix(name, "joules_per_") {
			scale = 1e6
		}
		if value, ok := res.Figure(name); ok {
			row[name], row["power_valid"] = math.Round(value*scale)/scale, 1
		}
	}
	return row
}
