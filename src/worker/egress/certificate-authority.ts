// A certificate authority, which lets the proxy terminate a program's TLS in order to set headers. The worker's own has a
// key that cannot be exported, and is gone when the process ends. A sandbox whose memory can be saved has one of its own,
// which is saved too, because its processes go on trusting what they have read.
import 'reflect-metadata';
import { KeyObject, randomBytes, webcrypto } from 'node:crypto';
import { createSecureContext, type SecureContext } from 'node:tls';
import * as x509 from '@peculiar/x509';
import { type Host, withoutBrackets } from '../../core/contract/hosts.js';

const ALGORITHM = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };
const DAY_MS = 24 * 60 * 60_000;
const AUTHORITY_VALID_DAYS = 3650;
const HOST_VALID_DAYS = 30;
const MAX_CACHED_CONTEXTS = 256;
const CACHED_CONTEXT_TTL_MS = DAY_MS;

type KeyPair = webcrypto.CryptoKeyPair;

function generateKeys({ isExportable }: { isExportable: boolean }): Promise<KeyPair> {
  return webcrypto.subtle.generateKey(ALGORITHM, isExportable, ['sign', 'verify']);
}

function commonCertificateFields(validDays: number): {
  serialNumber: string;
  notBefore: Date;
  notAfter: Date;
  signingAlgorithm: typeof ALGORITHM;
} {
  return {
    serialNumber: `01${randomBytes(15).toString('hex')}`,
    // A certificate is valid from yesterday, in case the container engine's clock is behind the worker's.
    notBefore: new Date(Date.now() - DAY_MS),
    notAfter: new Date(Date.now() + validDays * DAY_MS),
    signingAlgorithm: ALGORITHM,
  };
}

/** The certificate is PEM, and the key PKCS #8 in base64. */
export interface ExportedAuthority {
  certificate: string;
  privateKey: string;
}

export class CertificateAuthority {
  private readonly contextCache = new Map<string, { context: SecureContext; createdAt: number }>();

  private constructor(
    private readonly certificate: x509.X509Certificate,
    private readonly authorityKeys: KeyPair,
    /** Every host's certificate uses this one key pair. It is exportable, because Node's TLS takes a key as PEM. */
    private readonly hostKeys: KeyPair,
  ) {}

  static async create({ isExportable } = { isExportable: false }): Promise<CertificateAuthority> {
    const [authorityKeys, hostKeys] = await Promise.all([
      generateKeys({ isExportable }),
      generateKeys({ isExportable: true }),
    ]);
    const certificate = await x509.X509CertificateGenerator.createSelfSigned({
      ...commonCertificateFields(AUTHORITY_VALID_DAYS),
      name: `CN=Fumehood worker ${randomBytes(4).toString('hex')}`,
      keys: authorityKeys,
      // Python rejects a chain that lacks any of the extensions here or in `contextFor`.
      extensions: [
        new x509.BasicConstraintsExtension(true, 0, true),
        new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign, true),
        await x509.SubjectKeyIdentifierExtension.create(authorityKeys.publicKey),
      ],
    });
    return new CertificateAuthority(certificate, authorityKeys, hostKeys);
  }

  static async import({ certificate: pem, privateKey: encodedKey }: ExportedAuthority): Promise<CertificateAuthority> {
    const certificate = new x509.X509Certificate(pem);
    const [publicKey, privateKey, hostKeys] = await Promise.all([
      webcrypto.subtle.importKey('spki', certificate.publicKey.rawData, ALGORITHM, true, ['verify']),
      webcrypto.subtle.importKey('pkcs8', Buffer.from(encodedKey, 'base64'), ALGORITHM, true, ['sign']),
      generateKeys({ isExportable: true }),
    ]);
    return new CertificateAuthority(certificate, { publicKey, privateKey }, hostKeys);
  }

  async export(): Promise<ExportedAuthority> {
    const privateKey = await webcrypto.subtle.exportKey('pkcs8', this.authorityKeys.privateKey);
    return { certificate: this.pem, privateKey: Buffer.from(privateKey).toString('base64') };
  }

  get pem(): string {
    return `${this.certificate.toString('pem')}\n`;
  }

  /** Returns the context for a TLS server that presents itself as the host. */
  async contextFor(host: Host): Promise<SecureContext> {
    const cached = this.contextCache.get(host.text);
    if (cached && Date.now() - cached.createdAt < CACHED_CONTEXT_TTL_MS) return cached.context;
    const { authorityKeys, hostKeys } = this;
    const certificate = await x509.X509CertificateGenerator.create({
      ...commonCertificateFields(HOST_VALID_DAYS),
      subject: 'CN=Fumehood proxy',
      issuer: this.certificate.subject,
      publicKey: hostKeys.publicKey,
      signingKey: authorityKeys.privateKey,
      extensions: [
        new x509.BasicConstraintsExtension(false, undefined, true),
        new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true),
        new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.serverAuth]),
        new x509.SubjectAlternativeNameExtension([{ type: host.address ? 'ip' : 'dns', value: withoutBrackets(host) }]),
        await x509.AuthorityKeyIdentifierExtension.create(authorityKeys.publicKey),
      ],
    });
    const key = KeyObject.from(hostKeys.privateKey).export({ type: 'pkcs8', format: 'pem' });
    const context = createSecureContext({ key, cert: certificate.toString('pem') });
    if (this.contextCache.size >= MAX_CACHED_CONTEXTS) this.contextCache.clear();
    this.contextCache.set(host.text, { context, createdAt: Date.now() });
    return context;
  }
}
