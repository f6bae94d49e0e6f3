using System.Xml.Serialization;

namespace Gallery;

/// <summary>Each serializer made with overrides emits an assembly that never unloads. The weight is native (dotnet/runtime 95369).</summary>
internal sealed class SerializerPerCall : Case
{
    private static readonly Lazy<XmlSerializer> Shared = new(Create);

    public override int OperationsInALoad => 15;

    protected override void Operate(int number) =>
        (IsFixed ? Shared.Value : Create()).Serialize(TextWriter.Null, new Bill { Number = number });

    private static XmlSerializer Create()
    {
        var overrides = new XmlAttributeOverrides();
        overrides.Add(typeof(Bill), new XmlAttributes { XmlRoot = new XmlRootAttribute("bill") });
        return new XmlSerializer(typeof(Bill), overrides);
    }
}

public sealed class Bill
{
    public int Number { get; set; }
}
