package libvirt

import (
	"context"
	"encoding/xml"
	"errors"

	virt "github.com/digitalocean/go-libvirt"
)

// description is what napctl reads of a domain's XML.
type description struct {
	KiB   int64     `xml:"memory"`
	CPUs  int64     `xml:"vcpu"`
	Limit bandwidth `xml:"cputune"`
}

func descriptionOf(ctx context.Context, c *connection, domain virt.Domain, which virt.DomainXMLFlags) (d description, _ error) {
	text, err := query(ctx, c, "DomainGetXMLDesc", func(l *virt.Libvirt) (string, error) { return l.DomainGetXMLDesc(domain, which) })
	if err == nil && xml.Unmarshal([]byte(text), &d) != nil {
		err = errors.New("its XML is not understood")
	}
	return d, err
}

// defines reports whether the XML defines a domain with that name. It rejects
// XML in which libvirt's parser might find another name.
func defines(text, name string) bool {
	var domain struct {
		XMLName xml.Name
		Names   []struct {
			XMLName  xml.Name
			Text     string     `xml:",chardata"`
			Children []struct{} `xml:",any"`
		} `xml:"name"`
	}
	if xml.Unmarshal([]byte(text), &domain) != nil || domain.XMLName != (xml.Name{Local: "domain"}) || len(domain.Names) != 1 {
		return false
	}
	only := domain.Names[0]
	return only.XMLName.Space == "" && only.Text == name && len(only.Children) == 0
}
