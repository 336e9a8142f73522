package server

import (
	"errors"

	"google.golang.org/grpc/encoding"
	grpcproto "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
)

// maxRequestItems is far above the longest list that any request may hold.
const maxRequestItems = 20_000

var errTooManyItems = errors.New("the request has more than 20,000 fields and list items")

// countingCodec refuses a request of very many items before it is decoded, which would make hundreds of bytes of each two.
type countingCodec struct{ encoding.CodecV2 }

func newCodec() countingCodec { return countingCodec{encoding.GetCodecV2(grpcproto.Name)} }

func (c countingCodec) Unmarshal(data mem.BufferSlice, request any) error {
	whole := data.MaterializeToBuffer(mem.DefaultBufferPool())
	defer whole.Free()
	for rest, items := whole.ReadOnlyData(), 0; len(rest) > 0; items++ {
		_, _, length := protowire.ConsumeField(rest)
		if length < 0 {
			return protowire.ParseError(length)
		}
		if items == maxRequestItems {
			return errTooManyItems
		}
		rest = rest[length:]
	}
	return c.CodecV2.Unmarshal(mem.BufferSlice{whole}, request)
}
