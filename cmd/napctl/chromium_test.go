package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/napctl/napctl/internal/testing/peer"
)

var screenshots = flag.String("screenshots", "", "save pictures of the dashboard in this `directory`")

// startChromium runs a browser that can reach nothing but 127.0.0.1.
func startChromium(t *testing.T) context.Context {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(peer.Program(t, "chromium")),
		// The sandbox cannot start as root or in most containers, and the pages are our own.
		chromedp.NoSandbox, chromedp.DisableGPU, chromedp.StartTimeout(patience),
		chromedp.Flag("disable-background-networking", true),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
	)
	allocator, stop := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stop)
	browser, quit := chromedp.NewContext(allocator)
	t.Cleanup(quit)
	must(t, chromedp.Do(browser))
	return browser
}

// browserTab is one page. A script's error or a breach of the content security policy fails its test.
type browserTab struct {
	t   *testing.T
	ctx context.Context
}

func openTab(browser context.Context, t *testing.T, url string) *browserTab {
	t.Helper()
	ctx, closeTab := chromedp.NewContext(browser)
	messages, drained := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(drained)
		for message, err := range messages {
			if err != nil {
				return
			}
			// The browser logs each refusal and lost connection, which the tests bring about.
			if message.Source != "network" && (message.IsException() || message.Type == "error") {
				t.Errorf("the console has: %s", message)
			}
		}
	}()
	t.Cleanup(func() {
		closeTab()
		<-drained
	})
	b := &browserTab{t, ctx}
	b.do(chromedp.EmulateViewport(1280, 900), chromedp.Navigate(url))
	return b
}

func (b *browserTab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	must(b.t, chromedp.Do(ctx, steps...))
}

// eval returns an expression's value as a string.
func (b *browserTab) eval(format string, args ...any) string {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	value, err := chromedp.Run(ctx, chromedp.Evaluate[string]("(async () => String("+fmt.Sprintf(format, args...)+"))()", chromedp.EvalAwaitPromise))
	must(b.t, err)
	return value
}

func (b *browserTab) wantTrue(expression string) {
	b.t.Helper()
	if got := b.eval("%s", expression); got != "true" {
		b.t.Fatalf("%s is %s", expression, got)
	}
}

// text is what can be seen of an element, with each run of white space as one space.
func (b *browserTab) text(selector string) string {
	b.t.Helper()
	return strings.Join(strings.Fields(b.eval(`[...document.querySelectorAll(%q)].filter(e => e.checkVisibility()).map(e => e.innerText).join(" ")`, selector)), " ")
}

func (b *browserTab) awaitText(selector string, texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		for deadline := time.Now().Add(patience); !strings.Contains(b.text(selector), text); time.Sleep(20 * time.Millisecond) {
			if time.Now().After(deadline) || b.t.Failed() {
				b.t.Fatalf("%s does not show %q. The page shows:\n%s", selector, text, b.text("body"))
			}
		}
	}
}

func (b *browserTab) click(selector string) {
	b.t.Helper()
	b.do(chromedp.Click(chromedp.CSS(selector)))
}

// press sends keys to an element. In a field they replace what is there.
func (b *browserTab) press(selector, keys string) {
	b.t.Helper()
	b.eval(`(e => (e.focus(), e.select?.()))(document.querySelector(%q))`, selector)
	b.do(chromedp.KeyEvent(keys))
}

func (b *browserTab) setScheme(scheme string) {
	b.t.Helper()
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
	})
	must(b.t, err)
	b.awaitFrame()
}

func (b *browserTab) awaitFrame() {
	b.t.Helper()
	b.eval(`await new Promise(drawn => requestAnimationFrame(() => requestAnimationFrame(drawn)))`)
}

func (b *browserTab) screenshot(name string) {
	b.t.Helper()
	if *screenshots == "" {
		return
	}
	b.awaitFrame()
	picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
	must(b.t, err)
	must(b.t, os.WriteFile(filepath.Join(*screenshots, name+".png"), picture, 0o600))
}
