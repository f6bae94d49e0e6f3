using System.Diagnostics.CodeAnalysis;
using System.Globalization;
using System.Reflection;
using Microsoft.Extensions.Configuration;
using Microsoft.Extensions.Logging;
using Microsoft.Extensions.Options;

namespace Memory.Introspect.AspNetCore;

/// <summary>
/// A section of the configuration, respelled for the standard binder. That one drops a list's unreadable items,
/// ignores unknown keys and takes 300 for days, all without a word.
/// </summary>
internal sealed partial class Settings
{
    public const string BinderNote = "The options are bound by the configuration's reflection binder, which may make generic types.";

    private const string Root = "MemoryIntrospect";

    private readonly Dictionary<string, string?> _values = new(StringComparer.OrdinalIgnoreCase);
    private readonly List<(string Key, string Remark)> _remarks = [];

    public static Settings Read<[DynamicallyAccessedMembers(DynamicallyAccessedMemberTypes.PublicProperties)] T>(IConfiguration configuration, string section)
    {
        var settings = new Settings();
        PropertyInfo[] options = Array.FindAll(typeof(T).GetProperties(), option => option.CanWrite && !option.PropertyType.IsAssignableTo(typeof(Delegate)));
        IConfigurationSection[] given = [.. configuration.GetSection(section).GetChildren()];
        foreach (IConfigurationSection setting in given)
        {
            if (Array.Find(options, option => Is(setting.Key, option.Name)) is { } named)
            {
                settings.Add(named, setting);
            }
            else
            {
                settings.AddUnknown(setting, options, [.. given.Select(it => it.Key)]);
            }
        }

        string[] sections = ["HeapWatcher", "CpuWatcher", "Endpoints"];
        settings._remarks.AddRange(configuration.GetSection(Root).GetChildren().Where(other => !sections.Any(name => Is(other.Key, name)))
            .Select(other => (other.Path, $"is not known, and is ignored. The sections are {string.Join(", ", sections)}")));
        return settings;
    }

    [UnconditionalSuppressMessage("Trimming", "IL2026", Justification = "Read keeps the options' properties, which are all of the framework's simple types or lists of those.")]
    [UnconditionalSuppressMessage("AOT", "IL3050", Justification = "Each public method that leads here requires dynamic code.")]
    public void Bind(object options) => new ConfigurationBuilder().AddInMemoryCollection(_values).Build().GetSection(Root).Bind(options);

    public void Log(ILogger logger) => _remarks.ForEach(it => LogRemark(logger, HeapLog.Printable(it.Key), HeapLog.Printable(it.Remark)));

    private static bool Is(string key, string name) => key.Trim().Equals(name, StringComparison.OrdinalIgnoreCase);

    /// <summary>What cannot be read is passed on as it is, for the binder to refuse.</summary>
    private void Add(PropertyInfo option, IConfigurationSection setting)
    {
        Type type = Nullable.GetUnderlyingType(option.PropertyType) ?? option.PropertyType;
        if (type.IsGenericType)
        {
            AddList(option.Name, setting, isOfShares: type.GenericTypeArguments[0] == typeof(double));
            return;
        }

        string? text = Spelling.Bare(setting.Value);
        bool isAmbiguous = false;
        if (setting.GetChildren().Any())
        {
            _remarks.Add((setting.Path, "takes one value, so what is under it is ignored"));
        }

        string? respelled = text is null or "" ? null
            : type == typeof(TimeSpan) ? Spelling.Duration(text, out isAmbiguous)?.ToString("c")
            : type == typeof(double) ? Spelling.Share(text)?.ToString(CultureInfo.InvariantCulture)
            : type == typeof(bool) ? Spelling.Switch(text)?.ToString()
            : Unit(option.Name) is { } unit ? Spelling.Size(text, unit, unit)?.ToString(CultureInfo.InvariantCulture)
            : null;
        if (isAmbiguous)
        {
            _remarks.Add((setting.Path, $"is '{text}', which was read as {Spelling.InWords(TimeSpan.Parse(respelled!, CultureInfo.InvariantCulture))}. Give it a unit, as in 30s, 5m, 2h or 1d"));
        }

        _values[$"{Root}:{option.Name}"] = respelled ?? text;
    }

    private void AddList(string name, IConfigurationSection setting, bool isOfShares)
    {
        var items = setting.GetChildren().Prepend(setting).SelectMany(item => Spelling.Items(item.Value, isOfShares).Select(text => (item.Path, Text: text)));
        int count = 0;
        foreach ((string path, string text) in items)
        {
            double? share = Spelling.Share(text);

            // A plain number that is out of range is for the validator to refuse.
            bool isPlain = double.TryParse(text, NumberStyles.Float, CultureInfo.InvariantCulture, out _) && path != setting.Path;
            if (isOfShares && !isPlain && share is not (> 0 and < 1))
            {
                _remarks.Add((path, $"has '{text}', which is no share such as 0.8 or 80%, and is ignored"));
                continue;
            }

            _values[$"{Root}:{name}:{count++}"] = isOfShares ? share?.ToString(CultureInfo.InvariantCulture) ?? text : text;
        }

        // An empty list that was given as such stays empty.
        if (setting.Value is "" && count == 0)
        {
            _values[$"{Root}:{name}"] = "";
        }
    }

    /// <summary>A size may be given in another unit than its option's name has, as in <c>ThresholdMB</c>.</summary>
    private void AddUnknown(IConfigurationSection setting, PropertyInfo[] options, string[] keys)
    {
        (string stem, long? unit) = Spelling.SplitUnit(setting.Key);
        PropertyInfo? meant = Array.Find(options, option => Unit(option.Name) is not null && Is(stem, Spelling.SplitUnit(option.Name).Stem));
        if (meant is not null && !keys.Any(key => Is(key, meant.Name))
            && Spelling.Size(Spelling.Bare(setting.Value) ?? "", unit, Unit(meant.Name)!.Value) is > 0 and { } size
            && (size <= int.MaxValue || Unit(meant.Name) == 1))
        {
            _values[$"{Root}:{meant.Name}"] = size.ToString(CultureInfo.InvariantCulture);
            _remarks.Add((setting.Path, FormattableString.Invariant($"is not known, and was read as {meant.Name} = {size}")));
            return;
        }

        _remarks.Add((setting.Path, $"is not known, and is ignored. The settings are {string.Join(", ", options.Select(option => option.Name))}"));
    }

    private static long? Unit(string option) => Spelling.SplitUnit(option).Unit;

    [LoggerMessage(116, LogLevel.Warning, "The setting {Key} {Remark}.", EventName = "SettingRemark")]
    private static partial void LogRemark(ILogger logger, string key, string remark);
}

internal static class SettingsExtensions
{
    /// <summary>As <c>BindConfiguration</c>, for settings as people type them.</summary>
    [UnconditionalSuppressMessage("Trimming", "IL2091", Justification = "Older trimmers do not carry the annotation of T into the lambda.")]
    public static OptionsBuilder<T> BindSettings<[DynamicallyAccessedMembers(DynamicallyAccessedMemberTypes.PublicProperties)] T>(this OptionsBuilder<T> options, string section)
        where T : class => options.Configure<IConfiguration>((bound, configuration) => Settings.Read<T>(configuration, section).Bind(bound));
}
