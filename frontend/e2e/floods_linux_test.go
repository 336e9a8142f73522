package e2e

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"google.golang.org/protobuf/types/known/emptypb"

	"devrunner/frontend/e2e/harness"
	pb "devrunner/proto/devrunner/v1"
)

func TestARequestOfMillionsOfItemsIsRefusedBeforeItIsDecoded(t *testing.T) {
	t.Parallel()
	skipUnderRaceDetector(t)
	h := harness.New(t)
	// Each two bytes are one more empty change, which no frontend that keeps the rules would send.
	swarm := &emptypb.Empty{}
	swarm.ProtoReflect().SetUnknown(bytes.Repeat([]byte{0x12, 0}, 4_000_000))
	if h.ToolConn().Invoke(t.Context(), pb.ChangeService_ApplyChanges_FullMethodName, swarm, &emptypb.Empty{}) == nil {
		t.Error("four million changes were accepted")
	}
	expectPeakBelow(t, "broker", h.Broker, 128)
}

func TestSoakManyLargeRequestsAtOnceTakeBoundedMemory(t *testing.T) {
	t.Parallel()
	skipUnderRaceDetector(t)
	h := harness.New(t)
	app := editableApp(h, harness.Files{"a.txt": plainText})
	web := h.HTTP()
	request := fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"write_file","arguments":{"project":"app","path":".env","content":"%s"}}}`, strings.Repeat("a", 7<<20))
	atOnce(quickOrSoak(48, 400), func(int) {
		if result := web.BeginRaw(request).Wait(); result.Code() != "SENSITIVE_PATH" && result.Code() != "BUSY" {
			t.Error(result.Text)
		}
	})
	expectSame(t, app.Has(".env"), false)
	expectPeakBelow(t, "broker, receiving", h.Broker, 512)
	expectPeakBelow(t, "frontend", web.Process, 768)
}
