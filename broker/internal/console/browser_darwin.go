package console

import (
	"net/http"
	"os/exec"
	"strings"
)

// OpenBrowser shows the page in the default browser. The link goes by standard
// input, since other users can read a program's arguments.
func (c *Console) OpenBrowser() error {
	opener := exec.Command("/usr/bin/osascript", "-")
	opener.Stdin = strings.NewReader(`open location "` + c.NewLink() + `"`)
	return opener.Run()
}

// isFromThisUser cannot tell on macOS, where no link is exposed.
func isFromThisUser(*http.Request) bool { return false }
