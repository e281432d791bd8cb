// The profile that the page's address names. A link can choose one so, and a reload keeps it.

export const linkedProfile = () => new URLSearchParams(location.search).get("profile");

export function linkProfile(name) {
  const address = new URL(location);
  if (name) address.searchParams.set("profile", name);
  else address.searchParams.delete("profile");
  history.replaceState(null, "", address);
}
