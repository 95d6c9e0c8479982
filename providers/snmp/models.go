package snmp

const enterprises = ".1.3.6.1.4.1."

// model is a vendor's layout of outlets. The OIDs in its columns lack the
// indexes and the outlet's number, which follow in that order.
type model struct {
	name string
	// numbering is shared by the models that are two views of the same outlets.
	// It is empty where the row is not the outlet's number, and the OID then names the outlet.
	numbering string
	indexes   []index
	columns   outlet
	// tail follows the outlet's number.
	tail string
}

// index is an attribute that picks a part of the PDU. Unset, it is the first.
type index struct {
	attribute string
	first     int
}

var indexAttributes = []string{"pdu", "unit", "tower", "infeed", "cord", "group"}

var errorOrCycling = map[int]string{-1: "an error", 2: "off for the moment, in a power cycle"}

var models = []model{
	{name: "apc", numbering: "apc", columns: outlet{
		stateOID: enterprises + "318.1.1.12.3.5.1.1.4", stateOn: 1, stateOff: 2,
		on:      write{enterprises + "318.1.1.12.3.3.1.1.4", 1},
		off:     write{enterprises + "318.1.1.12.3.3.1.1.4", 2},
		nameOID: enterprises + "318.1.1.12.3.5.1.1.2",
	}},
	{name: "apc-rpdu2", numbering: "apc", columns: outlet{
		// The reverse of its own control column.
		stateOID: enterprises + "318.1.1.26.9.2.3.1.5", stateOn: 2, stateOff: 1,
		on:  write{enterprises + "318.1.1.26.9.2.4.1.5", 1},
		off: write{enterprises + "318.1.1.26.9.2.4.1.5", 2},
		// Taken for whole watts, which no hardware has confirmed.
		meter:   meter{wattsOID: enterprises + "318.1.1.26.9.4.3.1.7"},
		nameOID: enterprises + "318.1.1.26.9.2.3.1.3",
		rows:    rows{state: enterprises + "318.1.1.26.9.2.3.1", control: enterprises + "318.1.1.26.9.2.4.1", meter: enterprises + "318.1.1.26.9.4.3.1"},
	}},
	{name: "cyberpower", numbering: "cyberpower", columns: outlet{
		stateOID: enterprises + "3808.1.1.3.3.5.1.1.4", stateOn: 1, stateOff: 2,
		on:    write{enterprises + "3808.1.1.3.3.3.1.1.4", 1},
		off:   write{enterprises + "3808.1.1.3.3.3.1.1.4", 2},
		meter: meter{wattsOID: enterprises + "3808.1.1.3.3.5.1.1.8"},
	}},
	{name: "eaton", numbering: "eaton", indexes: []index{{"unit", 0}}, columns: outlet{
		stateOID: enterprises + "534.6.6.7.6.6.1.2", stateOn: 1, stateOff: 0,
		// The column is the command, and the value a delay in seconds.
		on:          write{enterprises + "534.6.6.7.6.6.1.4", 0},
		off:         write{enterprises + "534.6.6.7.6.6.1.3", 0},
		meter:       meter{wattsOID: enterprises + "534.6.6.7.6.5.1.3"},
		otherStates: map[int]string{2: "about to switch off", 3: "about to switch on"},
		nameOID:     enterprises + "534.6.6.7.6.1.1.3",
	}},
	{name: "eaton-managed", columns: outlet{
		// Its rows count from 0.
		stateOID: enterprises + "534.6.6.6.1.2.2.1.3", stateOn: 1, stateOff: 0, stateShift: -1, controlShift: -1,
		on:          write{enterprises + "534.6.6.6.1.2.2.1.3", 1},
		off:         write{enterprises + "534.6.6.6.1.2.2.1.3", 0},
		meter:       meter{wattsOID: enterprises + "534.6.6.6.1.2.2.1.7"},
		otherStates: errorOrCycling,
		nameOID:     enterprises + "534.6.6.6.1.2.2.1.2",
	}},
	{name: "eaton-switched", tail: ".0", columns: outlet{
		// The first row of the control column is every outlet at once.
		stateOID: enterprises + "20677.2.6.3", stateOn: 1, stateOff: 2, controlShift: 1,
		on:          write{enterprises + "20677.2.6.2", 1},
		off:         write{enterprises + "20677.2.6.2", 2},
		otherStates: map[int]string{0: "the PDU has no such outlet"},
	}},
	{name: "poe", numbering: "poe", indexes: []index{{"group", 1}}, columns: outlet{
		stateOID: ".1.3.6.1.2.1.105.1.1.1.6", stateOn: 3, stateOff: 1,
		on:  write{".1.3.6.1.2.1.105.1.1.1.3", 1},
		off: write{".1.3.6.1.2.1.105.1.1.1.3", 2},
		// A searching port may be about to deliver, or its device may run on a
		// supply of its own, so it is not off.
		otherStates: map[int]string{
			2: "searching: the port is enabled, but no device draws power from it",
			4: "fault", 5: "test mode", 6: "fault",
		},
	}},
	{name: "raritan-px", numbering: "raritan-px", columns: outlet{
		stateOID: enterprises + "13742.4.1.2.2.1.3", stateOn: 1, stateOff: 0,
		on:          write{enterprises + "13742.4.1.2.2.1.3", 1},
		off:         write{enterprises + "13742.4.1.2.2.1.3", 0},
		meter:       meter{wattsOID: enterprises + "13742.4.1.2.2.1.7"},
		otherStates: errorOrCycling,
	}},
	{name: "raritan-px2", numbering: "raritan-px2", indexes: []index{{"pdu", 1}}, columns: outlet{
		stateOID: enterprises + "13742.6.4.1.2.1.3", stateOn: 7, stateOff: 8,
		on:  write{enterprises + "13742.6.4.1.2.1.2", 1},
		off: write{enterprises + "13742.6.4.1.2.1.2", 0},
		meter: meter{
			wattsOID: enterprises + "13742.6.5.4.3.1.4", sensor: ".5",
			availableOID: enterprises + "13742.6.5.4.3.1.2", digitsOID: enterprises + "13742.6.3.5.4.1.7",
		},
		otherStates: map[int]string{-1: "unavailable"},
		nameOID:     enterprises + "13742.6.3.5.3.1.3",
	}},
	{name: "sentry3", numbering: "sentry", indexes: []index{{"tower", 1}, {"infeed", 1}}, columns: outlet{
		stateOID: enterprises + "1718.3.2.3.1.5", stateOn: 1, stateOff: 0,
		on:    write{enterprises + "1718.3.2.3.1.11", 1},
		off:   write{enterprises + "1718.3.2.3.1.11", 2},
		meter: meter{wattsOID: enterprises + "1718.3.2.3.1.14"},
		otherStates: map[int]string{
			2: "offWait: off, and waiting to switch on", 3: "onWait: on, and waiting to switch off",
			4: "offError: what the PDU senses differs from what it has switched", 5: "onError: what the PDU senses differs from what it has switched",
			6: "noComm: the PDU has lost touch with the outlet's tower", 7: "reading: the PDU is still finding out",
			8: "offFuse: switched off, and its branch's fuse has blown", 9: "onFuse: switched on, and its branch's fuse has blown",
		},
		nameOID: enterprises + "1718.3.2.3.1.3",
	}},
	{name: "sentry4", numbering: "sentry", indexes: []index{{"unit", 1}, {"cord", 1}}, columns: outlet{
		stateOID: enterprises + "1718.4.1.8.3.1.1", stateOn: 1, stateOff: 2,
		on:    write{enterprises + "1718.4.1.8.5.1.2", 1},
		off:   write{enterprises + "1718.4.1.8.5.1.2", 2},
		meter: meter{wattsOID: enterprises + "1718.4.1.8.3.1.7"},
	}},
}
