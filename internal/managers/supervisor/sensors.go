package supervisor

import (
	"context"

	"github.com/napctl/napctl/internal/managers/engine"
	"github.com/napctl/napctl/internal/sensor"
)

func readSensor(ctx context.Context, read engine.SensorRead, dir string) (float64, error) {
	if read.Err != nil {
		return 0, read.Err
	}
	source := sensor.Source{Scale: read.Scale, Timeout: read.Timeout}
	switch {
	case read.Exec != nil:
		source.Command, source.Env = read.Texts, read.Exec.Env
	case read.SNMP != nil:
		source.Agent, source.OID, source.Community = read.Texts[0], read.Texts[1], read.Community
	default:
		source.Prometheus, source.Query, source.Headers, source.CAFile = read.Prometheus, read.Texts[0], read.Headers, read.CAFile
	}
	return source.Read(ctx, dir)
}
