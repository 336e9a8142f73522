package server

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"

	"google.golang.org/protobuf/proto"

	"devrunner/broker/internal/policy"
	pb "devrunner/proto/devrunner/v1"
	"devrunner/proto/fault"
)

// grant is one served frontend's authority, which the owner can change while it is open.
type grant struct {
	terms   atomic.Pointer[pb.Grant]
	changed chan struct{}
}

// GrantFolder holds the sockets of the grants of the broker at socket. Its name is short, as socket paths must be.
func GrantFolder(socket string) string { return socket + ".d" }

// HoldGrant serves a grant on its own socket until ctx ends, and reports its terms at once and after each change.
func (s *Server) HoldGrant(ctx context.Context, terms *pb.Grant, credential string, report func(terms *pb.Grant, socket string) error) error {
	held := &grant{changed: make(chan struct{}, 1)}
	held.terms.Store(terms)
	if err := s.addGrant(held); err != nil {
		return err
	}
	defer s.removeGrant(terms.GetId())

	socket := filepath.Join(GrantFolder(s.paths.Socket), terms.GetId())
	if err := os.MkdirAll(filepath.Dir(socket), 0o700); err != nil {
		return err
	}
	entrance, err := s.openDoor(socket, func(presented string) policy.Caller {
		caller := policy.Caller{Grant: held.terms.Load()}
		if matches(presented, credential) {
			caller.Set = setOf(caller.Grant)
		}
		return caller
	})
	if err != nil {
		return err
	}
	go func() { _ = s.grpc.Serve(entrance) }()
	defer func() {
		// A stopping broker lets the grant's running calls finish.
		if s.stopping.Err() == nil {
			entrance.shut()
		}
	}()
	for {
		if err := report(held.terms.Load(), socket); err != nil {
			return err
		}
		select {
		case <-held.changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func setOf(terms *pb.Grant) pb.ToolSet {
	if terms.GetFolder() == "" {
		return pb.ToolSet_TOOL_SET_REGISTRY
	}
	return pb.ToolSet_TOOL_SET_WORKSPACE
}

func (s *Server) addGrant(held *grant) error {
	s.grantsMutex.Lock()
	defer s.grantsMutex.Unlock()
	id := held.terms.Load().GetId()
	if s.grants[id] != nil {
		return fault.Conflict("GRANT_EXISTS", "A grant with the id %s is open.", id).Then("Choose another id.")
	}
	s.grants[id] = held
	return nil
}

func (s *Server) removeGrant(id string) {
	s.grantsMutex.Lock()
	defer s.grantsMutex.Unlock()
	delete(s.grants, id)
}

// Grants returns the terms of the open grants, by folder.
func (s *Server) Grants() []*pb.Grant {
	s.grantsMutex.Lock()
	defer s.grantsMutex.Unlock()
	var open []*pb.Grant
	for _, held := range s.grants {
		open = append(open, held.terms.Load())
	}
	slices.SortFunc(open, func(a, b *pb.Grant) int {
		return cmp.Or(cmp.Compare(a.GetFolder(), b.GetFolder()), cmp.Compare(a.GetId(), b.GetId()))
	})
	return open
}

// UpdateGrant changes an open grant's terms and returns them as they were and as they are.
func (s *Server) UpdateGrant(id string, change func(*pb.Grant)) (before, after *pb.Grant, err error) {
	s.grantsMutex.Lock()
	defer s.grantsMutex.Unlock()
	held := s.grants[id]
	if held == nil {
		return nil, nil, fault.NotFound("GRANT_UNKNOWN", "No open grant has the id %q.", id).Then("`devrunner status` lists what is being served.")
	}
	before = held.terms.Load()
	after = proto.CloneOf(before)
	change(after)
	if setOf(after) != setOf(before) {
		return nil, nil, fault.Conflict("GRANT_NOT_WORKSPACE", "That grant serves the registry, not a folder.").Then("Start `devrunner serve --workspace DIR`.")
	}
	held.terms.Store(after)
	signal(held.changed)
	return before, after, nil
}
