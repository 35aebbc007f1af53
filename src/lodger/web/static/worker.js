// Keeps the app's own files, so that an installed app opens and says so when Lodger is out of reach. No data is kept.

const isOwnFile = (url) =>
  url.origin === location.origin && (url.pathname === "/" || url.pathname.startsWith("/static/"));

self.addEventListener("install", () => self.skipWaiting());
self.addEventListener("activate", (event) => event.waitUntil(self.clients.claim()));
self.addEventListener("fetch", (event) => {
  if (event.request.method === "GET" && isOwnFile(new URL(event.request.url))) event.respondWith(freshest(event));
});

async function freshest(event) {
  const cache = await caches.open("files");
  try {
    const response = await fetch(event.request);
    if (response.ok) event.waitUntil(cache.put(event.request, response.clone()));
    return response;
  } catch (error) {
    return (await cache.match(event.request)) ?? Promise.reject(error);
  }
}
