package ipmi

import (
	"bytes"
	"crypto/aes"
	"crypto/hmac"

	"github.com/bougou/go-ipmi/pkg/crypto"
	"github.com/bougou/go-ipmi/pkg/protocol"
	"github.com/bougou/go-ipmi/pkg/types"
)

const (
	rmcpHeaderBytes = 4
	sealedFlags     = types.PayloadFlagEncrypted | types.PayloadFlagAuthenticated
)

// request is one IPMI command. Its resends keep its sequence number, by which a
// BMC can tell that they are not new commands.
type request struct {
	command  types.Command
	sequence uint8
	data     []byte
}

func (r request) message() []byte {
	message := types.IPMIRequest{
		ResponderAddr:     types.BMC_SA,
		NetFn:             r.command.NetFn,
		RequesterAddr:     types.RemoteConsole_SWID,
		RequesterSequence: r.sequence,
		Command:           r.command.ID,
		CommandData:       r.data,
	}
	message.ComputeChecksum()
	return message.Pack()
}

// answeredBy decodes message, and reports whether it is the response to r.
func (r request) answeredBy(message []byte) (types.IPMIResponse, bool) {
	var response types.IPMIResponse
	ok := response.Unpack(message) == nil && response.NetFn == r.command.NetFn|1 &&
		response.Command == r.command.ID && response.RequesterSequence == r.sequence
	return response, ok
}

// sessionlessPacket frames a message as IPMI 1.5 does, which every BMC answers.
func sessionlessPacket(message []byte) []byte {
	header := &types.SessionHeader15{PayloadLength: uint8(len(message))}
	packet := types.Rmcp{RmcpHeader: types.NewRmcpHeader(), Session15: &types.Session15{SessionHeader15: header, Payload: message}}
	return packet.Pack()
}

// sessionlessMessage returns the message in a packet of either version, or nil.
func sessionlessMessage(datagram []byte) []byte {
	var packet types.Rmcp
	if packet.Unpack(datagram) == nil && packet.Session15 != nil {
		return packet.Session15.Payload
	}
	return loginPayload(datagram, types.PayloadTypeIPMI)
}

func loginPacket(payloadType types.PayloadType, payload []byte) []byte {
	return protocol.BuildRMCPPlusPacket(uint8(payloadType), 0, 0, 0, payload)
}

// loginPayload returns the payload of an RMCP+ packet of the given type, or nil.
func loginPayload(datagram []byte, want types.PayloadType) []byte {
	_, _, payloadType, _, payload, ok := protocol.ParseRMCPPlusHeader(datagram)
	if !ok || datagram[rmcpHeaderBytes] != byte(types.AuthTypeRMCPPlus) || payloadType != uint8(want) {
		return nil
	}
	return payload
}

// keys signs and encrypts the packets of one session.
type keys struct {
	integrity           types.IntegrityAlg
	signing, encrypting []byte
}

func (k *keys) seal(sessionID, sequence uint32, message []byte) []byte {
	payload := must(crypto.EncryptAESPayload(message, k.encrypting, crypto.RandomBytes(aes.BlockSize)))
	packet := protocol.BuildRMCPPlusPacket(uint8(types.PayloadTypeIPMI), sealedFlags, sessionID, sequence, payload)
	const padByte, nextHeader = 0xff, 0x07
	pad := types.IntegrityPadLen(types.SessionHeader20SizeMin, len(payload))
	packet = append(packet, bytes.Repeat([]byte{padByte}, pad)...)
	packet = append(packet, byte(pad), nextHeader)
	return append(packet, k.signature(packet)...)
}

// unseal returns the message in a packet that these keys signed, or nil.
func (k *keys) unseal(datagram []byte) []byte {
	_, _, payloadType, flags, payload, ok := protocol.ParseRMCPPlusHeader(datagram)
	if !ok || payloadType != uint8(types.PayloadTypeIPMI) || flags&sealedFlags != sealedFlags ||
		len(payload) < 2*aes.BlockSize || len(payload)%aes.BlockSize != 0 {
		return nil
	}
	signatureBytes, _ := crypto.IntegrityAuthCodeLen(k.integrity)
	signed := len(datagram) - signatureBytes
	if !hmac.Equal(datagram[signed:], k.signature(datagram[:signed])) {
		return nil
	}
	message, err := crypto.DecryptAESPayload(payload, k.encrypting)
	if err != nil {
		return nil
	}
	return message
}

func (k *keys) signature(packet []byte) []byte {
	return must(crypto.SessionIntegrityAuthCode(k.integrity, packet[rmcpHeaderBytes:], k.signing, ""))
}

// must unwraps a result of go-ipmi's cryptography, which fails only on an unknown algorithm or a key of the wrong size. Nothing
// that a BMC sends can cause either.
func must(result []byte, err error) []byte {
	if err != nil {
		panic(err)
	}
	return result
}
