package loadgen

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
)

const (
	maxClasses = 64
	maxURLs    = 64
)

// A Class is one kind of session in a [Plan], with figures of its own in Result.Groups.
type Class struct {
	Name  string
	API   API    // empty means the Config's
	Model string // empty means the Config's
	// These, if set, replace those in the Config too.
	NoStream, AllowEOS *bool
	MaxTokensField     string
	// SLO, as for [Result.Check], is for this class alone. Its verdict joins Result.SLO.
	SLO string
}

// A route is how one class's requests are written, and where they go.
type route struct {
	Class
	body    *bodyWriter
	paths   []string // at each server
	orFewer bool     // a reply may be shorter than was asked
}

// newServers returns the servers of cfg's URLs, in order. All speak the first one's API.
func newServers(cfg Config) ([]*Server, error) {
	urls := append([]string{cfg.URL}, cfg.OtherURLs...)
	if len(urls) > maxURLs {
		return nil, fmt.Errorf("there are %d URLs, and the limit is %d", len(urls), maxURLs)
	}
	servers := make([]*Server, len(urls))
	for i, address := range urls {
		if strings.TrimSpace(address) == "" {
			return nil, errors.New("one of the servers' URLs is empty")
		}
		cfg.URL, cfg.OtherURLs = address, urls // so that each hides the credentials of all
		server, err := NewServer(cfg)
		if err != nil {
			return nil, err
		}
		servers[i], cfg.API = server, server.api
	}
	return servers, nil
}

// planRoutes makes a route for each of the plan's classes, or one for a plan that has none.
func (j *job) planRoutes() error {
	classes := j.plan.Classes
	j.slos = []Clause{{Text: j.SLO}}
	switch {
	case len(classes) > maxClasses:
		return fmt.Errorf("there are %d classes, and the limit is %d", len(classes), maxClasses)
	case len(classes) > 1 && j.plan.ClassOf == nil:
		return errors.New("the workload's plan has several classes and no ClassOf")
	case len(classes) == 0:
		return j.addRoute(Class{})
	}
	for _, class := range classes {
		if class.Name == "" || slices.ContainsFunc(j.routes, func(r *route) bool { return r.Name == class.Name }) {
			return fmt.Errorf("each class needs a name of its own, which %q is not", class.Name)
		}
		if err := j.addRoute(class); err != nil {
			return fmt.Errorf("class %q: %w", class.Name, err)
		}
	}
	return nil
}

func (j *job) addRoute(class Class) error {
	cfg := j.Config
	cfg.API, cfg.Model = cmp.Or(class.API, cfg.API), cmp.Or(class.Model, cfg.Model)
	cfg.NoStream, cfg.AllowEOS = *cmp.Or(class.NoStream, &cfg.NoStream), *cmp.Or(class.AllowEOS, &cfg.AllowEOS)
	cfg.MaxTokensField = cmp.Or(class.MaxTokensField, cfg.MaxTokensField)
	if err := cfg.API.validate(); err != nil {
		return err
	}
	if _, err := parseSLO(class.SLO); err != nil && class.SLO != "" {
		return err
	}
	body, err := newBodyWriter(cfg, j.server.dialect(cfg.API))
	r := &route{Class: class, body: body, orFewer: cfg.AllowEOS}
	for _, server := range j.servers {
		r.paths = append(r.paths, server.loadPath(cfg.API))
	}
	j.routes, j.slos = append(j.routes, r), append(j.slos, Clause{Class: class.Name, Text: class.SLO})
	return err
}

// checkClassModels fails if a server lacks a model that only a class asks for.
func (j *job) checkClassModels(ctx context.Context) error {
	checked := map[string]bool{"": true, j.Model: true}
	for _, class := range j.plan.Classes {
		if checked[class.Model] {
			continue
		}
		checked[class.Model] = true
		for _, server := range j.servers {
			if _, err := server.check(ctx, class.Model, j.AnyModel); err != nil {
				return fmt.Errorf("class %q: %w", class.Name, err)
			}
		}
	}
	return nil
}

// routeOf returns the route of a session's class.
func (j *job) routeOf(s *Session) *route {
	if len(j.routes) == 1 {
		return j.routes[0]
	}
	return j.routes[j.plan.ClassOf(s.index, s.warmup)]
}

// serverOf returns which server a session goes to.
func (j *job) serverOf(session int) int { return session % len(j.servers) }
