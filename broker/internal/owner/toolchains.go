package owner

import (
	"context"
	"os"
	"strings"

	"google.golang.org/grpc"

	"devrunner/broker/internal/toolchain/known"
	pb "devrunner/proto/devrunner/v1"
)

// RecordToolchains tells the broker where this process's environment finds toolchains, in addition to what it knows.
func RecordToolchains(ctx context.Context, conn *grpc.ClientConn) error {
	return recordToolchains(ctx, conn, false)
}

// ResetToolchains is RecordToolchains, after the broker has forgotten what it knew.
func ResetToolchains(ctx context.Context, conn *grpc.ClientConn) error {
	return recordToolchains(ctx, conn, true)
}

func recordToolchains(ctx context.Context, conn *grpc.ClientConn, forget bool) error {
	request := &pb.RecordToolchainsRequest{Forget: forget}
	for _, name := range known.Variables() {
		request.Environment = append(request.Environment, name+"="+strings.ToValidUTF8(os.Getenv(name), ""))
	}
	_, err := pb.NewRunAdminServiceClient(conn).RecordToolchains(ctx, request)
	return err
}
