package server

import (
	"testing"

	"google.golang.org/grpc"
)

func TestAnRPCWithoutAClassStopsTheBroker(t *testing.T) {
	serving := func(rpc string) map[string]grpc.ServiceInfo {
		return map[string]grpc.ServiceInfo{"devrunner.v1.FileService": {Methods: []grpc.MethodInfo{{Name: rpc}}}}
	}
	if err := checkClasses(serving("ReadFile")); err != nil {
		t.Error(err)
	}
	if checkClasses(serving("ReadAnything")) == nil {
		t.Error("an RPC that policy cannot judge was served")
	}
}
