//! Finds the address at which a phone on the same network reaches this machine.

use std::net::{IpAddr, Ipv4Addr};

use anyhow::Context;

/// Networks of containers, virtual machines and VPNs, which a phone is not on.
const VIRTUAL: [&str; 12] = [
    "docker", "br-", "bridge", "veth", "virbr", "vmnet", "vboxnet", "cni", "podman", "lxc", "lxd",
    "zt",
];

pub fn address() -> anyhow::Result<Ipv4Addr> {
    let all = if_addrs::get_if_addrs().context("cannot list this machine's addresses (--lan)")?;
    let up = all.iter().filter(|interface| interface.is_oper_up() && !interface.is_p2p());
    choose(up.map(|interface| (interface.name.as_str(), interface.ip()))).context(
        "--lan found no private network (192.168.x.x, 10.x.x.x or 172.16-31.x.x); \
         name this machine's address with --human-listen, or use --tunnel",
    )
}

/// Home and office networks are most often 192.168, and virtual ones 172.
fn choose<'a>(interfaces: impl Iterator<Item = (&'a str, IpAddr)>) -> Option<Ipv4Addr> {
    let real = interfaces.filter(|(name, _)| !VIRTUAL.iter().any(|kind| name.starts_with(kind)));
    let private = real.filter_map(|(_, ip)| match ip {
        IpAddr::V4(ip) if ip.is_private() => Some(ip),
        _ => None,
    });
    private.min_by_key(|ip| [192, 10, 172].iter().position(|first| *first == ip.octets()[0]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_network_that_a_phone_is_on_is_chosen() {
        let interfaces = [
            ("lo", "127.0.0.1"),
            ("eth0", "203.0.113.9"),
            ("virbr0", "192.168.122.1"),
            ("eth1", "172.20.0.4"),
            ("wlan0", "192.168.1.23"),
        ];
        let among = |count| {
            let interfaces =
                interfaces[..count].iter().map(|(name, ip)| (*name, ip.parse().unwrap()));
            choose(interfaces).map(|ip| ip.to_string())
        };
        assert_eq!(among(5).as_deref(), Some("192.168.1.23"));
        assert_eq!(among(4).as_deref(), Some("172.20.0.4"));
        assert_eq!(among(3), None);
    }
}
