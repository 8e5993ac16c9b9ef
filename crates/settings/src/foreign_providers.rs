//! Says what takes the place of a placeholder whose config provider rowcast lacks.

/// The fix for `${alias:name}`, whose provider has this class if it is declared.
pub fn fix(alias: &str, class: Option<&str>, name: &str) -> String {
    let (place, key) = name.rsplit_once(':').unwrap_or((name, "value"));
    // Strimzi's place is `NAMESPACE/NAME`, and a cloud's may be a path or an ARN.
    let object = place.rsplit(['/', ':']).next().unwrap_or(place);
    let provider = class.unwrap_or(alias).to_lowercase();
    let (what, directory) = match provider.as_str() {
        _ if provider.contains("configmap") => (format!("the ConfigMap {object}"), "/mnt/config"),
        _ if provider == "secrets" || provider.contains("kubernetessecret") => {
            (format!("the Secret {object}"), "/mnt/secrets")
        }
        _ => (format!("the secret {object}, with a file for each key,"), "/mnt/secrets"),
    };
    format!("mount {what} at {directory}/{object}, and write ${{dir:{directory}/{object}:{key}}}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fix_has_the_placeholder_to_write() {
        for (alias, class, name, expected) in [
            (
                "secrets",
                None,
                "kafka/mysql-login:password",
                "the Secret mysql-login at /mnt/secrets/mysql-login, and write ${dir:/mnt/secrets/mysql-login:password}",
            ),
            (
                "c",
                Some("io.strimzi.kafka.KubernetesConfigMapConfigProvider"),
                "kafka/db:host",
                "${dir:/mnt/config/db:host}",
            ),
            ("secretsmanager", None, "prod/mysql:user", "${dir:/mnt/secrets/mysql:user}"),
        ] {
            assert!(fix(alias, class, name).ends_with(expected), "{}", fix(alias, class, name));
        }
    }
}
