package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"devrunner/frontend/e2e/harness"
)

// consoleBrowser uses the page as a person does: by the names of its controls and the text on screen.
type consoleBrowser struct {
	t   *testing.T
	ctx context.Context
}

func openConsoleBrowser(t *testing.T, h *harness.Host, link string) *consoleBrowser {
	home := h.Folder("browser", nil)
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(harness.Need(t, "chromium")), chromedp.UserDataDir(home.Path("profile")), chromedp.Env("HOME="+home.Dir),
		chromedp.WSURLReadTimeout(harness.Patience), chromedp.WindowSize(1280, 900), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0),
	)
	ctx, giveUp := context.WithTimeout(context.Background(), 5*harness.Patience)
	ctx, closeBrowser := chromedp.NewExecAllocator(ctx, options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	messages, read := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(read)
		for message, err := range messages {
			if err == nil && (message.IsException() || message.Source == "security") {
				t.Errorf("the page reported: %s", message)
			}
		}
	}()
	t.Cleanup(func() {
		closeTab()
		closeBrowser()
		giveUp()
		<-read
	})
	b := &consoleBrowser{t: t, ctx: ctx}
	b.do(chromedp.Navigate(link))
	return b
}

func (b *consoleBrowser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.t.Fatal(err)
	}
}

func (b *consoleBrowser) evaluate(expression string) string {
	result, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+expression+")"))
	return result
}

// until polls a function of the page, called with args, until it returns true.
func (b *consoleBrowser) until(function string, args ...string) {
	b.t.Helper()
	encoded, _ := json.Marshal(append([]string{}, args...))
	for deadline := time.Now().Add(harness.Patience); b.evaluate(fmt.Sprintf("(%s)(...%s)", function, encoded)) != "true"; time.Sleep(25 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.t.Fatalf("gave up on %s with %s. The page shows:\n%s", function, encoded, b.evaluate("document.body.innerText"))
		}
	}
}

// see waits until one element that the selector matches shows all of the texts.
func (b *consoleBrowser) see(selector string, texts ...string) {
	b.t.Helper()
	b.until(`(selector, ...texts) => [...document.querySelectorAll(selector)].some((e) => texts.every((text) => e.innerText.includes(text)))`,
		append([]string{selector}, texts...)...)
}

// use runs a statement on `control`: the one that is ready, within reach, and whose name starts so.
func (b *consoleBrowser) use(name, statement string) {
	b.t.Helper()
	b.until(strings.Replace(`(name) => {
		const controls = (document.querySelector("dialog") ?? document).querySelectorAll("a, button, input, textarea");
		const control = [...controls].find((e) => (e.ariaLabel ?? e.innerText).trim().startsWith(name) && !e.disabled && !e.ariaBusy);
		if (control) { STATEMENT }
		return Boolean(control);
	}`, "STATEMENT", statement, 1), name)
}

func (b *consoleBrowser) press(names ...string) {
	b.t.Helper()
	for _, name := range names {
		b.use(name, "control.focus(); control.click();")
	}
}

// enter types over the text of a field.
func (b *consoleBrowser) enter(name, text string) {
	b.t.Helper()
	b.use(name, "control.focus(); control.select();")
	b.do(chromedp.KeyEvent(text))
}
