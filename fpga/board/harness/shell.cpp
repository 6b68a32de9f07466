// Compiled with the shell's model. Its ports have every region's signals side by side, region 0 lowest.
#include <algorithm>

#include "Vmodel.h"

#include "ports.h"

namespace
{
constexpr unsigned LANES = NF_WIDTH / 8, USER_BITS = NF_USER_BITS;

// For signals of whole bytes.
template <class Port> void put(Port &port, unsigned region, const void *value, unsigned bytes)
{
    std::memcpy(reinterpret_cast<char *>(&port) + region * bytes, value, bytes);
}

template <class Port> void get(void *value, const Port &port, unsigned region, unsigned bytes)
{
    std::memcpy(value, reinterpret_cast<const char *>(&port) + region * bytes, bytes);
}

void put_bit(CData &port, unsigned region, bool value)
{
    port = (port & ~(1 << region)) | value << region;
}

void copy_bits(uint32_t *to, unsigned to_low, const uint32_t *from, unsigned from_low, unsigned bits)
{
    for (unsigned some; bits; bits -= some, to_low += some, from_low += some) {
        some = std::min({bits, 32 - to_low % 32, 32 - from_low % 32});
        uint32_t mask = ~0U >> (32 - some) << to_low % 32, value = from[from_low / 32] >> from_low % 32 << to_low % 32;
        to[to_low / 32] = (to[to_low / 32] & ~mask) | (value & mask);
    }
}

struct VerilatedShell : Shell {
    Vmodel top{noisy_context()};

    void settle(const ShellInputs &in, ShellOutputs &out) override
    {
        top.clk = 0;
        top.rst = in.reset;
        top.now = in.now;
        drive(top.s_axis_tdata, in.beat.data);
        drive(top.s_axis_tkeep, in.beat.keep);
        drive(top.s_axis_tuser, in.beat.user);
        top.s_axis_tvalid = in.beat.valid;
        top.s_axis_tlast = in.beat.last;
        top.m_axis_tready = in.ready;
        top.s_axil_awaddr = top.s_axil_araddr = in.address;
        top.s_axil_wdata = in.value;
        top.s_axil_awvalid = in.write_address;
        top.s_axil_wvalid = in.write_value;
        top.s_axil_arvalid = in.read;
        top.s_axil_bready = top.s_axil_rready = 1;
        for (unsigned region = 0; region < NF_REGIONS; region++)
            watch_region(region, in.regions[region]);
        top.eval();
        sample(out.beat.data, top.m_axis_tdata);
        sample(out.beat.keep, top.m_axis_tkeep);
        sample(out.beat.user, top.m_axis_tuser);
        out.beat.valid = top.m_axis_tvalid;
        out.beat.last = top.m_axis_tlast;
        out.ready = top.s_axis_tready;
        out.took_write_address = top.s_axil_awready;
        out.took_write_value = top.s_axil_wready;
        out.took_read = top.s_axil_arready;
        out.done = top.s_axil_bvalid || top.s_axil_rvalid;
        out.value = top.s_axil_rdata;
    }

    void clock() override
    {
        top.clk = 1;
        top.eval();
    }

    void watch_region(unsigned region, const CoreOutputs &core)
    {
        put(top.from_region_tdata, region, core.beat.data, LANES);
        put(top.from_region_tkeep, region, &core.beat.keep, LANES / 8);
        copy_bits(top.from_region_tuser.data(), region * USER_BITS, core.beat.user, 0, USER_BITS);
        put_bit(top.from_region_tvalid, region, core.beat.valid);
        put_bit(top.from_region_tlast, region, core.beat.last);
        put_bit(top.to_region_tready, region, core.ready);
        put(top.region_reg_rdata, region, &core.value, 4);
        put_bit(top.region_reg_done, region, core.done);
        put(top.region_event_data, region, core.event, sizeof core.event);
        put_bit(top.region_event_valid, region, core.event_valid);
    }

    void drive_region(unsigned region, CoreInputs &core) const override
    {
        core.reset = top.region_rst >> region & 1;
        core.now = top.region_now;
        get(core.beat.data, top.to_region_tdata, region, LANES);
        get(&core.beat.keep, top.to_region_tkeep, region, LANES / 8);
        copy_bits(core.beat.user, 0, top.to_region_tuser.data(), region * USER_BITS, USER_BITS);
        core.beat.valid = top.to_region_tvalid >> region & 1;
        core.beat.last = top.to_region_tlast >> region & 1;
        core.ready = top.from_region_tready >> region & 1;
        get(&core.address, top.region_reg_addr, region, 2);
        get(&core.value, top.region_reg_wdata, region, 4);
        core.write = top.region_reg_write >> region & 1;
        core.read = top.region_reg_read >> region & 1;
        core.event_ready = top.region_event_ready >> region & 1;
    }

    bool idle() const override
    {
        return top.idle;
    }

    bool interrupts() const override
    {
        return top.irq;
    }
};
} // namespace

NF_EXPORT Shell *nf_new_model()
{
    return new VerilatedShell;
}
