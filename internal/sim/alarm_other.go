//go:build !linux

package sim

import "context"

func newAlarm(ctx context.Context) alarm { return newTimerAlarm(ctx) }
