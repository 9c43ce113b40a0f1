import { once } from "node:events";
import { connect, createServer } from "node:net";
import { pipeline } from "node:stream";

/**
 * Another address for a server, over a connection that can be cut. Chromium's own offline mode
 * lets closing beacons through, and only delays what is sent on an open websocket.
 */
export async function startNetwork(t, serverUrl) {
  const { hostname, port } = new URL(serverUrl);
  const sockets = new Set();
  let isCut = false;
  const relay = createServer((socket) => {
    if (isCut) return socket.destroy();
    sockets.add(socket);
    pipeline(socket, connect(port, hostname), socket, () => sockets.delete(socket));
  });
  function cut() {
    isCut = true;
    for (const socket of sockets) socket.destroy();
  }
  await once(relay.listen(0, "127.0.0.1"), "listening");
  t.after(() => (cut(), relay.close()));
  return { url: `http://127.0.0.1:${relay.address().port}`, cut, restore: () => (isCut = false) };
}
