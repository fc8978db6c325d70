package wire

// A Fleet has a client for each server of a run. They measure themselves as one.
type Fleet []*Client

// NewFleet returns clients that have no connections yet. The caller must close it.
func NewFleet(servers []Options) (Fleet, error) {
	var fleet Fleet
	shared := newMeter()
	for _, opts := range servers {
		client, err := newClient(opts, shared)
		if err != nil {
			fleet.Close()
			return nil, err
		}
		fleet = append(fleet, client)
	}
	return fleet, nil
}

// Stats is [Client.Stats] for all the clients together.
func (f Fleet) Stats() Stats { return f[0].Stats() }

// TokenEvents is that figure of Stats, at little cost.
func (f Fleet) TokenEvents() int64 { return f[0].meter.tokenEvents() }

// ForgetDelays starts Lag and Overshoot afresh, as at the end of a warm-up.
func (f Fleet) ForgetDelays() { f[0].meter.forgetDelays() }

// CloseIdle calls [Client.CloseIdle] on each client.
func (f Fleet) CloseIdle() {
	for _, client := range f {
		client.CloseIdle()
	}
}

// Close closes each client.
func (f Fleet) Close() {
	for _, client := range f {
		client.Close()
	}
}
