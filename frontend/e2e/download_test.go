package e2e

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"devrunner/frontend/e2e/harness"
)

// downloadMock serves /file whole and cuts anything else short.
func downloadMock(t *testing.T) (url string, requests *atomic.Int32) {
	requests = new(atomic.Int32)
	mock := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		if r.URL.Path != "/file" {
			w.Header().Set("Content-Length", "100")
		}
		_, _ = w.Write([]byte("\x00\xFFbytes"))
	}))
	t.Cleanup(mock.Close)
	return mock.URL, requests
}

func TestDownloadsNeedTheHostGranted(t *testing.T) {
	t.Parallel()
	url, requests := downloadMock(t)
	h := harness.New(t)
	app := editableApp(h, harness.Files{"keep.txt": "keep"})
	client := h.Stdio()
	download := inApp(harness.Args{"path": "assets/file", "url": url + "/file?token=MARKER"})

	client.Fail("download_file", download, "devrunner allow app download")
	h.Owner("allow", "app", "download", "*")
	client.Fail("download_file", download, "DOWNLOAD_ADDRESS_REFUSED")
	h.Owner("allow", "app", "download", "127.0.0.1")
	client.Fail("download_file", inApp(harness.Args{"path": "keep.txt", "url": url + "/file"}), "already exists")
	client.Fail("download_file", inApp(harness.Args{"path": ".env", "url": url + "/file"}), "Sensitive path is blocked")
	expectSame(t, requests.Load(), 0)

	expectSame(t, client.Call("download_file", download).Str("sha256"), sha256Hex(app.Read("assets/file")))
	for _, line := range h.Audit("download_file") {
		expectSame(t, line.Get("host").Exists() || line.Get("result").Str == "started", true)
		expectSame(t, strings.Contains(line.Raw, "MARKER"), false)
	}
}

func TestWorkspaceDownloads(t *testing.T) {
	t.Parallel()
	url, _ := downloadMock(t)
	overBothTransports(t, nil, []string{"--allow-download", "127.0.0.1"}, func(t *testing.T, client *harness.Client, folder *harness.Folder) {
		before := folder.Snapshot()
		client.Fail("download_file", harness.Args{"path": "new/file", "url": url + "/cut"}, "nothing was saved")
		before.CheckUnchanged()
		saved := client.Call("download_file", harness.Args{"path": "new/file", "url": url + "/file"})
		expectSame(t, folder.Read("new/file"), "\x00\xFFbytes")
		client.Call("undo", harness.Args{"changeId": saved.Str("changeId")})
		before.CheckUnchanged()
	})
}
