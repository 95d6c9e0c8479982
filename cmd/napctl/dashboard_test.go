package main

import (
	"context"
	"maps"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

// TestDashboard has subtests so that they share one browser.
func TestDashboard(t *testing.T) {
	browser := startChromium(t)
	for _, test := range []struct {
		name string
		run  func(context.Context, *testing.T)
	}{
		{"panels", dashboardShowsEachPanel},
		{"leases", dashboardRequestsAndReleases},
		{"session", dashboardKeepsItsSession},
		{"markup", dashboardLeavesMarkupAsText},
		{"large", dashboardTakesTenThousandNodes},
		{"daemon", dashboardDrivesTheDaemon},
		{"managed", dashboardShowsRealHeatAndManagers},
		{"steering", dashboardShowsTheSteeringTree},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(browser, t) })
	}
}

func signIn(browser context.Context, t *testing.T, url, token string) *browserTab {
	t.Helper()
	b := openTab(browser, t, url)
	b.awaitText("#sign-in", "Token")
	b.press("#token", token+kb.Enter)
	b.awaitText("#summary", "Drawing")
	return b
}

func (b *browserTab) view(name string) {
	b.t.Helper()
	b.press(`nav a[href="#`+name+`"]`, kb.Enter)
	b.awaitText("#"+name+"-view", strings.ToUpper(name[:1])+name[1:])
}

// firstCell is the colour of the first node, just inside its corner.
const firstCell = `document.querySelector("#fleet-map canvas").getContext("2d").getImageData(63, 4, 1, 1).data`

func dashboardShowsEachPanel(browser context.Context, t *testing.T) {
	api := startCannedAPI(t, cannedSite(6, ""))
	b := signIn(browser, t, api.URL, cannedToken)
	b.awaitText("#summary", "On 112 Off 126 Unknown 2 Drawing 28 kW With all on 60 kW")
	b.awaitText("#power-panel", "peak 42 kW", "all on, 60 kW")
	b.awaitText("#plan-panel", "1 of 6 steps done, 2 running, 1 failed", "Unmet, backup: tape1 is held", "✗ failed start 1 n00105 for batch no answer from its BMC",
		"○ waiting migrate 2 VMs web[1-2] n00058 -> n00011")
	b.wantTrue(`document.querySelector("progress").position === 2 / 6`)
	b.awaitText("#leases", "n00001, n00002 and 2 more", "training run")

	b.press("#fleet-map .cells", kb.ArrowRight+kb.ArrowDown+kb.ArrowRight)
	b.awaitText("#fleet-map", "n00042: on, ready, leased (ml-team)")
	b.do(chromedp.KeyEvent(kb.ArrowUp + kb.Enter))
	b.awaitText("#node-panel", "n00002", "State on, ready", "Lease 7 ml-team", "To run switch1")
	for scheme, green := range map[string]string{"light": "22,130,90,255", "dark": "67,197,146,255"} {
		b.setScheme(scheme)
		wantEqual(t, "the first cell when "+scheme, []string{b.eval(firstCell)}, []string{green})
		b.screenshot("fleet-" + scheme)
	}
	b.setScheme("light")
	x, _ := strconv.ParseFloat(b.eval(`document.querySelector("#fleet-map canvas").getBoundingClientRect().x`), 64)
	y, _ := strconv.ParseFloat(b.eval(`document.querySelector("#fleet-map canvas").getBoundingClientRect().y`), 64)
	b.do(chromedp.MouseClickXY(x+105, y+54))
	b.awaitText("#node-panel h2", "n00083")

	b.click("#fleet-panel summary")
	b.press("#fleet-search", "n[00003-00007,00100]")
	b.awaitText("#fleet-panel", "6 of 240 nodes", "r1 n00003, n00004 2 on, ready, leased ml-team")
	b.press("#fleet-search", "ML-TEAM")
	b.awaitText("#fleet-count", "24 of 240")
	b.press("#fleet-search", kb.Backspace)
	b.press("#fleet-rack", "r3")
	b.awaitText("#fleet-count", "40 of 240")
	b.press("#fleet-state", "unk")
	b.awaitText("#fleet-panel", "2 of 240", "r3 n[00105-00106] 2 unknown, degraded")
	b.press("#power-span", "W")
	await(t, "a week of power", func() bool { return api.called("/v1/power?seconds=604800") })

	b.view("needs")
	b.awaitText("#needs-graph", "batch demand", "at least 20 choice", "n[00081-00120] unknown", "switch6")
	b.wantTrue(`document.querySelectorAll("#needs-graph .edge").length === 27`)
	b.screenshot("needs")
	b.press(`.vertex[data-key="switch2"]`, kb.Enter)
	wantEqual(t, "around switch2", []string{b.text("#needs-graph")}, []string{"n[00041-00080] on switch2 on head on core on"})
	b.wantTrue(`document.activeElement.dataset.key === "switch2"`)

	b.view("heat")
	b.awaitText("#heat-view", "60 slots, 18.0 °C to 25.3 °C", "Over the red line of 25.0 °C", "Cooling 8 kW", "PUE 1.25")
	b.press("#heat-map .cells", kb.End+kb.ArrowUp)
	b.awaitText("#heat-map", "r5/9 (n[00197-00200]): 25.3 °C, over the red line")
	b.screenshot("heat")
	api.set("GET /v1/heat", nil, "fleet")

	b.view("managers")
	b.awaitText("#managers-table tbody tr:first-child", "system3", "lost green 3 nodes ✗ queue: timed out woke 2 nodes")
	b.awaitText("#decisions tbody tr:first-child", "system24 late_jobs wake woke 2 nodes")
	b.screenshot("managers")

	b.press(`nav a[href="#hierarchy"]`, kb.Enter)
	b.awaitText("#members-panel", "north1 leader head1 north 1 n[00001-00040]", "south1 refused", "No member has n00200", `north2 may yet send "off" to n00041`)
	b.screenshot("hierarchy")
	api.set("GET /v1/decisions", jsonObject{"decisions": []jsonObject{
		{"time": time.Now(), "manager": "room", "event": "red_line", "text": "its sensor is stale", "fault": true},
	}}, "decision")
	b.awaitText("#decisions", "room red_line ✗ its sensor is stale")
	b.view("heat")
	b.awaitText("#heat-view", "no estimate of heat")
}

func dashboardRequestsAndReleases(browser context.Context, t *testing.T) {
	answers := cannedSite(1, "")
	lease, caller := maps.Clone(answers["GET /v1/leases"]["leases"].([]jsonObject)[0]), maps.Clone(answers["GET /v1/daemon"])
	lease["id"], lease["nodes"], lease["extended"] = 8, []string{"n00021", "n00022"}, false
	answers["POST /v1/leases"] = lease
	answers["POST /v1/release"] = jsonObject{"nodes": []string{"n00021"}}
	answers["DELETE /v1/leases/7"] = jsonObject{"nodes": []string{"n00001", "n00002"}}
	api := startCannedAPI(t, answers)
	b := signIn(browser, t, api.URL, cannedToken)
	wantCall := func(outcome, call string) {
		t.Helper()
		b.awaitText("#request-outcome", outcome)
		if !api.called(call) {
			t.Errorf("no call was %s", call)
		}
	}

	b.press("#request-nodes", "gpu\t2\t1.5\tdemo"+kb.Enter)
	wantCall("Granted lease 8 on n00021, n00022", `POST /v1/leases {"count":2,"from":"gpu","seconds":5400,"shared":false,"reason":"demo"}`)
	b.press("#request-nodes", "n00021\t"+kb.Backspace+"\t"+kb.Backspace)
	b.click("#release")
	wantCall("Released n00021.", `POST /v1/release {"nodes":"n00021"}`)
	b.click("#leases button")
	wantCall("Released n00001, n00002.", "DELETE /v1/leases/7")
	api.set("POST /v1/leases", jsonObject{"error": "n00021 is leased to bob"})
	b.click("#request-shared")
	b.click("#request .primary")
	wantCall("Refused: n00021 is leased to bob", `POST /v1/leases {"nodes":"n00021","shared":true,"reason":"demo"}`)

	caller["role"] = "viewer"
	api.set("GET /v1/daemon", caller, "reload")
	b.awaitText("#request-outcome", "A viewer cannot")
	b.wantTrue(`document.querySelector("#release").matches(":disabled") && !document.querySelector("#leases button")`)
}

func dashboardKeepsItsSession(browser context.Context, t *testing.T) {
	api := startCannedAPI(t, cannedSite(1, ""))
	b := openTab(browser, t, api.URL)
	b.awaitText("#sign-in", "Token")
	b.press("#token", "wrong"+kb.Enter)
	b.awaitText("#sign-in", "does not accept that token")
	b.screenshot("sign-in")
	b.press("#token", cannedToken+kb.Enter)
	b.awaitText("#fleet-count", "40 nodes")
	b.do(chromedp.Reload())
	b.awaitText("#fleet-count", "40 nodes")
	if api.called(cannedToken) || strings.Contains(b.eval(`[location, document.cookie, JSON.stringify(localStorage), document.body.outerHTML]`), cannedToken) {
		t.Error("the token is in more than a header")
	}

	api.setDown(true)
	b.awaitText("#lost", "Lost the daemon. What is shown is from")
	b.do(chromedp.EmulateViewport(420, 800))
	b.screenshot("lost-narrow")
	b.awaitFrame()
	b.wantTrue(`document.documentElement.scrollWidth <= innerWidth`)
	api.set("GET /v1/fleet", cannedSite(2, "")["GET /v1/fleet"])
	api.set("GET /v1/plan", jsonObject{"error": "the store is locked"})
	api.setDown(false)
	b.awaitText("#fleet-count", "80 nodes")
	b.awaitText("#plan-panel", "Could not refresh this: the store is locked")
	b.wantTrue(`!document.querySelector("#lost").checkVisibility()`)

	b.eval(`window.old = true`)
	b.do(chromedp.Click(chromedp.CSS("#sign-out")), chromedp.WaitVisible(chromedp.CSS("#sign-in")))
	b.wantTrue(`sessionStorage.length === 0 && !window.old`)
}

func dashboardLeavesMarkupAsText(browser context.Context, t *testing.T) {
	const markup = `"><b class=made>&amp;</b><img class=made src=x onerror=made=1>`
	answers := cannedSite(1, markup)
	answers["GET /v1/fleet"]["groups"] = append(answers["GET /v1/fleet"]["groups"].([]jsonObject),
		jsonObject{"rack": "", "power": "on", "flags": []string{}, "holder": "", "nodes": "x" + markup, "names": []string{"x" + markup}})
	answers["GET /v1/nodes/x"+markup] = cannedNode("x"+markup, "odd"+markup)
	answers["GET /v1/nodes/x"+markup+"/needs"] = answers["GET /v1/nodes/n00002/needs"]
	answers["POST /v1/leases"] = jsonObject{"error": markup}
	b := signIn(browser, t, startCannedAPI(t, answers).URL, cannedToken)
	wantText := func(selector string, prefixes ...string) {
		t.Helper()
		for _, prefix := range prefixes {
			b.awaitText(selector, prefix+markup)
		}
		b.wantTrue(`!document.querySelector(".made") && !window.made`)
	}

	wantText("#caller", "ml-team")
	wantText("#notices", "failing: ", "in use: ", "switched: ")
	b.click("#fleet-panel summary")
	wantText("#fleet-table", "r1", "x", "ml-team")
	b.press("#fleet-map .cells", kb.End+kb.Enter)
	wantText("#fleet-map", "x")
	wantText("#node-panel", "x", "odd", "switch1")
	wantText("#plan-panel", "backup", "is held", "for batch", "its BMC")
	wantText("#leases", "ml-team", "training run")
	b.click("#request .primary")
	wantText("#request-outcome", "Refused: ")
	b.screenshot("markup")
	b.view("needs")
	b.awaitText("#needs-graph", `core"><b class=`)
	b.press(`.vertex[data-key^="core"]`, kb.Enter)
	b.wantTrue(`!document.querySelector(".made") && document.activeElement.textContent.includes("onerror=made=1> (on)")`)
	b.view("heat")
	b.awaitText("#heat-note", "10 slots")
	b.click("#heat-view summary")
	wantText("#heat-table", "r1")
	b.view("managers")
	wantText("#managers-table", "system1", "green", "timed out", "woke 2 nodes")
	wantText("#decisions", "system1", "late_jobs", "wake")
}

func dashboardTakesTenThousandNodes(browser context.Context, t *testing.T) {
	b := signIn(browser, t, startCannedAPI(t, cannedSite(250, "")).URL, cannedToken)
	b.awaitText("#fleet-count", "10,000 nodes")
	b.press("#fleet-map .cells", kb.End)
	b.awaitText("#fleet-map", "n10000: off")
	b.wantTrue(`(map => map.scrollTop > 4000 && map.querySelector("canvas").height <= 340)(document.querySelector("#fleet-map .cells"))`)
	b.setScheme("dark")
	b.screenshot("large-fleet")
	b.press("#fleet-search", "n099")
	b.awaitText("#fleet-count", "100 of 10,000")
	b.view("needs")
	b.awaitText("#needs-note", "120 of 504 boxes")
	b.screenshot("large-needs")
	b.press("#needs-search", "n09999")
	b.awaitText("#needs-graph", "n[09961-10000]", "switch250")
	b.view("heat")
	b.awaitText("#heat-note", "2,500 slots")
	b.press("#heat-map .cells", kb.End)
	b.awaitText("#heat-map", "r250/9")
	b.screenshot("large-heat")
	b.view("managers")
	b.awaitText("#managers-panel", "1,000 managers", "1–10 of 1,000")
	b.press(`#managers-table [data-key="Next"]`, kb.Enter+kb.Enter)
	b.awaitText("#managers-panel", "21–30 of 1,000")
	b.press("#managers-search", "system1000")
	b.awaitText("#managers-view", "1 of 1,000 managers", "system1000 late_jobs")
	b.wantTrue(`document.querySelectorAll("*").length < 2000`)
}
