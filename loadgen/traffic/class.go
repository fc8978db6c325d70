package traffic

import (
	"errors"
	"fmt"
	"math"
)

func (c Class) converses() bool { return c.Turns.Quantile(1) > 1 }

// generatedKey names a setting that only generated prompts can have, if the class has any.
func (c Class) generatedKey() string {
	switch p := c.Prompts; {
	case !c.ISL.IsZero() || p.ISL > 0:
		return "isl"
	case c.converses():
		return "turns"
	case c.SystemLen > 0:
		return "system-len"
	case p.RangeRatio > 0:
		return "range-ratio"
	case p.PrefixLen > 0:
		return "prefix-len"
	case p.Prefixes > 0:
		return "prefixes"
	case p.TokenIDs:
		return "token-ids"
	}
	return ""
}

func (c Class) validate() error {
	switch {
	case !(c.Share >= 0) || math.IsInf(c.Share, 1) || c.SystemLen < 0 || c.Think.Quantile(0) < 0:
		return errors.New("its share, system prompt and think time must be finite and not negative")
	case c.Dataset != "" && c.generatedKey() != "":
		return fmt.Errorf("%s shapes generated prompts, and a dataset's are sent as they are: drop one of the two", c.generatedKey())
	case c.Think.Quantile(1) > 0 && !c.converses():
		return errors.New("a think time is the pause between turns: give more than one turn, or no think time")
	case c.Prompts.Prefixes > 1 && c.Prompts.PrefixLen == 0 && c.SystemLen == 0:
		return errors.New("prefixes need a length: give system-len or prefix-len")
	case c.Prompts.TokenIDs && (c.converses() || c.SystemLen > 0):
		return errors.New("turns and system prompts are sent as text: drop token-ids")
	case c.Prompts.RangeRatio > 0 && c.Prompts.RangeRatio < 1 && (c.ISL.varies() || c.OSL.varies()):
		return errors.New("a range ratio and a distribution both vary the lengths: drop one of the two")
	}
	for _, d := range []Distribution[int]{c.ISL, c.OSL, c.Turns} {
		if !d.IsZero() && d.Quantile(0) < 1 {
			return errors.New("lengths and turns must be 1 or more")
		}
	}
	return nil
}
