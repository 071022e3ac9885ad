/** The initiator's half of Noise_NX_25519_ChaChaPoly_SHA256, and the ciphers that it ends with. */

import { chacha20poly1305 } from "@noble/ciphers/chacha.js";
import { x25519 } from "@noble/curves/ed25519.js";
import { hkdf } from "@noble/hashes/hkdf.js";
import { sha256 } from "@noble/hashes/sha2.js";
import { concatBytes, randomBytes, utf8ToBytes } from "@noble/hashes/utils.js";

import { MalformedError } from "../errors.js";

const PROTOCOL = utf8ToBytes("Noise_NX_25519_ChaChaPoly_SHA256");
const PROLOGUE = utf8ToBytes("trionet 1");
const KEY_SIZE = 32;
const TAG_SIZE = 16;
const EMPTY = new Uint8Array();

export class Cipher {
  constructor(private readonly key: Uint8Array) {}

  seal(number: number, plaintext: Uint8Array): Uint8Array {
    return chacha20poly1305(this.key, nonce(number)).encrypt(plaintext);
  }

  /** Throws only `MalformedError`. */
  open(number: number, ciphertext: Uint8Array, associated?: Uint8Array): Uint8Array {
    try {
      return chacha20poly1305(this.key, nonce(number), associated).decrypt(ciphertext);
    } catch {
      throw new MalformedError("a ciphertext is not authentic");
    }
  }
}

export interface Exchange {
  sending: Cipher;
  receiving: Cipher;
  serverKey: Uint8Array;
  payload: Uint8Array;
}

export class Initiator {
  /** The first message, which is the ephemeral public key. */
  readonly message: Uint8Array;

  constructor(private readonly secret: Uint8Array = randomBytes(KEY_SIZE)) {
    this.message = x25519.getPublicKey(secret);
  }

  /** Throws only `MalformedError`, after which another reply may be tried. */
  readReply(reply: Uint8Array): Exchange {
    const ephemeral = reply.subarray(0, KEY_SIZE);
    const sealedKey = reply.subarray(KEY_SIZE, 2 * KEY_SIZE + TAG_SIZE);
    const sealedPayload = reply.subarray(2 * KEY_SIZE + TAG_SIZE);

    const hash = [PROLOGUE, this.message, EMPTY, ephemeral].reduce(mixHash, PROTOCOL);
    const [chain, first] = derive(PROTOCOL, this.agree(ephemeral));
    const serverKey = new Cipher(first).open(0, sealedKey, hash);
    const [lastChain, second] = derive(chain, this.agree(serverKey));
    const payload = new Cipher(second).open(0, sealedPayload, mixHash(hash, sealedKey));
    const [sending, receiving] = derive(lastChain, EMPTY);
    return { sending: new Cipher(sending), receiving: new Cipher(receiving), serverKey, payload };
  }

  private agree(publicKey: Uint8Array): Uint8Array {
    try {
      return x25519.getSharedSecret(this.secret, publicKey);
    } catch {
      throw new MalformedError("an invalid public key");
    }
  }
}

function mixHash(hash: Uint8Array, data: Uint8Array): Uint8Array {
  return sha256(concatBytes(hash, data));
}

function derive(chain: Uint8Array, material: Uint8Array): [Uint8Array, Uint8Array] {
  const keys = hkdf(sha256, material, chain, EMPTY, 2 * KEY_SIZE);
  return [keys.slice(0, KEY_SIZE), keys.slice(KEY_SIZE)];
}

function nonce(number: number): Uint8Array {
  const bytes = new Uint8Array(12);
  new DataView(bytes.buffer).setBigUint64(4, BigInt(number), true);
  return bytes;
}
