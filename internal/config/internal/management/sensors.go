package management

import (
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/internal/decode"
	"github.com/napctl/napctl/internal/config/internal/syntax"
	"github.com/napctl/napctl/internal/managers/policy"
	"github.com/napctl/napctl/internal/sensor"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/jsonpath"
	"github.com/napctl/napctl/providers/snmp"
)

const defaultSensorTimeout = 10 * time.Second

// sourceAttributes is keyed by the attribute that says where a number comes from, and has the others that go with it.
var sourceAttributes = map[string][]string{
	"exec":       {"env"},
	"prometheus": {"query", "headers", "ca_file"},
	"http":       {"json_path", "headers", "ca_file"},
	"snmp":       append([]string{"oid"}, collect.Map(snmp.LoginAttributes(), func(a fleet.Attribute) string { return a.Name })...),
	"nut":        {"variable", "contains"},
}

var (
	nutWord     = regexp.MustCompile(`^[\w.-]+$`)
	nutWordType = decode.Checked(`be one word, such as "battery.charge"`, func(v cty.Value, _ *decode.Evaluation) (string, bool) {
		word, _ := decode.AsText(v)
		return word, nutWord.MatchString(word)
	})
)

// Source decodes the attributes of a signal or a meter block that say where its number comes from. The caller decodes
// its other attributes from the body. The sensor is nil if the block names no source.
func (x Expressions) Source(block *syntax.Block, others ...string) (*policy.Sensor, decode.Body) {
	before := x.Report.Len()
	s, body := x.source(block, nil, others)
	if s == nil || x.Report.Len() > before {
		return s, body
	}
	if bound, err := s.Bind(nil); err == nil {
		s = bound
	}
	return s, body
}

// source is Source for texts that may refer to roots.
func (x Expressions) source(block *syntax.Block, roots []policy.Op, others []string) (*policy.Sensor, decode.Body) {
	i := slices.IndexFunc(block.Attributes, func(a *syntax.Attribute) bool { return sourceAttributes[a.Name] != nil })
	if i < 0 {
		x.Report.Errorf(block.Pos, "Missing source", "A %s requires one of %s. Set one.", block.Type, strings.Join(slices.Sorted(maps.Keys(sourceAttributes)), ", "))
		return nil, decode.Body{}
	}
	kind := block.Attributes[i].Name
	schema := decode.Schema{Attributes: slices.Concat([]string{kind}, sourceAttributes[kind], []string{"scale", "timeout"}, others)}
	body := x.Check(block, schema, "This "+kind+" "+block.Type)
	s := &policy.Sensor{Scale: realType.Or(body, "scale", 1), Timeout: decode.PositiveDuration.Or(body, "timeout", defaultSensorTimeout)}
	s.Headers, s.CAFile = decode.Headers.Value(body, "headers"), decode.Text.Value(body, "ca_file")
	text := func(attribute *syntax.Attribute) *policy.Expr { return x.Attribute(attribute, policy.Text, roots...) }
	switch kind {
	case "exec":
		s.Exec = x.command(body, defaultSensorTimeout, roots...)
	case "prometheus":
		decodeURL(body, kind, s)
		s.Query = text(body.Require("query"))
	case "http":
		s.IsHTTP, s.JSONPath = true, text(body.Attribute("json_path"))
		if Varies(body.Attribute("http").Expr) {
			s.ObjectURL = text(body.Attribute("http"))
		} else {
			decodeURL(body, kind, s)
		}
		checkText(body, "json_path", s.JSONPath, func(text string) error { _, err := jsonpath.Parse(text); return err })
	case "snmp":
		s.SNMP, s.OID = text(body.Require("snmp")), text(body.Require("oid"))
		x.decodeLogin(body, s)
	default:
		s.NUT, s.Contains = text(body.Require("nut")), nutWordType.Value(body, "contains")
		s.Variable, _ = nutWordType.Required(body, "variable")
		checkText(body, "nut", s.NUT, sensor.CheckUPS)
	}
	return s, body
}

var plainURLType = decode.NewType(decode.URL.Decode)

// decodeURL takes a URL as a secret only if it may hold one. An edit to a secret takes effect with no apply, and another
// URL gives another number.
func decodeURL(body decode.Body, name string, s *policy.Sensor) {
	attribute := body.Attribute(name)
	if text, isText := attribute.Expr.(*hclsyntax.TemplateExpr); isText && text.IsStringLiteral() && !strings.ContainsAny(attribute.Source, "@?") {
		s.URL, _ = plainURLType.Required(body, name)
		s.PlainURL = s.URL.Reveal()
		return
	}
	s.URL, _ = decode.URL.Required(body, name)
}

// checkText checks an attribute that is a constant. Any other is checked at each reading.
func checkText(body decode.Body, name string, e *policy.Expr, check func(string) error) {
	if e == nil || e.Op != policy.Constant {
		return
	}
	if err := check(e.Value.Text); err != nil {
		body.Report.Errorf(body.PosOf(name), "Invalid "+name, "%s %v.", name, err)
	}
}

func (x Expressions) decodeLogin(body decode.Body, s *policy.Sensor) {
	s.Login, s.LoginTexts = fleet.Settings{}, map[string]string{}
	// Secrets that were accepted, and have gone bad since, fail the readings and not the whole configuration.
	canCheck := !body.HasUnknownNames() && !x.Decoder.Source.WithoutSecrets && !x.Secrets.AreReread()
	for _, attribute := range snmp.LoginAttributes() {
		var (
			setting fleet.Setting
			status  decode.Status
		)
		if attribute.Type == fleet.TypeSecret {
			setting.Secret, status = decode.Secret.Get(body, attribute.Name)
		} else {
			setting.Text, status = decode.Text.Get(body, attribute.Name)
		}
		canCheck = canCheck && status != decode.Invalid
		if status == decode.Set {
			s.Login[attribute.Name] = &setting
		}
		if setting.Text != "" {
			s.LoginTexts[attribute.Name] = setting.Text
		}
	}
	if fault, isFaulty := errors.AsType[*fleet.SettingError](snmp.CheckLogin(s.Login)); isFaulty && canCheck {
		x.Report.Errorf(body.PosOf(fault.Attribute), "Invalid "+fault.Attribute, "%v.", fault)
	}
}
